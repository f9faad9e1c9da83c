#include "workloads/neural/attention.h"

#include "model/matmul.h"
#include "workloads/neural/exponential.h"

#include <glib.h>
#include <math.h>

/* A block of queries meets only the keys up to its last position, which skips most of what causality hides.
 * Its scores are stored as [keys, BLOCK], so each softmax runs down a column and has a vector lane to itself.
 */
enum { BLOCK = 32 };

enum { SOFTMAX_FLOPS = 5 }; /* per score, in either pass */

static double scores_per_sequence(const attention *self)
{
    return (double)self->heads * (double)self->sequence * ((double)self->sequence + 1) / 2;
}

double attention_forward_flops(const attention *self)
{
    return scores_per_sequence(self) * (4 * (double)self->head_width + SOFTMAX_FLOPS);
}

double attention_backward_flops(const attention *self)
{
    return scores_per_sequence(self) * (8 * (double)self->head_width + SOFTMAX_FLOPS);
}

size_t attention_scratch_cells(const attention *self)
{
    return 2 * self->sequence * BLOCK;
}

/* scores [keys, BLOCK] become weights. The block's queries are the last `queries` of the keys' positions. */
KERNEL static void softmax_forward(size_t keys, size_t queries, float *scores)
{
    for (size_t key = keys - queries; key < keys; key++) {
        int first_to_see = (int)(key - (keys - queries));
#pragma omp simd
        for (int q = 0; q < BLOCK; q++)
            scores[key * BLOCK + q] = q < first_to_see ? -INFINITY : scores[key * BLOCK + q];
    }
    float largest[BLOCK], sums[BLOCK] = {0};
    memcpy(largest, scores, sizeof largest);
    for (const float *row = scores; row < scores + keys * BLOCK; row += BLOCK) {
#pragma omp simd
        for (int q = 0; q < BLOCK; q++)
            largest[q] = row[q] > largest[q] ? row[q] : largest[q];
    }
    for (float *row = scores; row < scores + keys * BLOCK; row += BLOCK) {
#pragma omp simd
        for (int q = 0; q < BLOCK; q++) {
            row[q] = exp_nonpositive(row[q] - largest[q]);
            sums[q] += row[q];
        }
    }
#pragma omp simd
    for (int q = 0; q < BLOCK; q++)
        sums[q] = 1 / sums[q];
    for (float *row = scores; row < scores + keys * BLOCK; row += BLOCK) {
#pragma omp simd
        for (int q = 0; q < BLOCK; q++)
            row[q] *= sums[q];
    }
}

/* The gradient of the weights [keys, BLOCK] becomes that of the scores, p (d - p.d) down each column. */
KERNEL static void softmax_backward(size_t keys, const float *weights, float *d_weights)
{
    float means[BLOCK] = {0};
    for (size_t row = 0; row < keys * BLOCK; row += BLOCK) {
#pragma omp simd
        for (int q = 0; q < BLOCK; q++)
            means[q] += weights[row + q] * d_weights[row + q];
    }
    for (size_t row = 0; row < keys * BLOCK; row += BLOCK) {
#pragma omp simd
        for (int q = 0; q < BLOCK; q++)
            d_weights[row + q] = weights[row + q] * (d_weights[row + q] - means[q]);
    }
}

/* One block of queries of one head in one sequence. */
typedef struct {
    size_t queries, keys;
    size_t query, key, value; /* the first cells in qkv, of [queries or keys, head_width] */
    size_t out;               /* the first cell in out, of [queries, head_width] */
} block;

static block block_at(const attention *self, size_t first_row, size_t head, size_t first_query)
{
    size_t width = self->heads * self->head_width, column = head * self->head_width;
    size_t queries = MIN(self->sequence - first_query, BLOCK), start = first_row * 3 * width + column;
    return (block){.queries = queries,
                   .keys = first_query + queries,
                   .query = start + first_query * 3 * width,
                   .key = start + width,
                   .value = start + 2 * width,
                   .out = (first_row + first_query) * width + column};
}

static float score_scale(const attention *self)
{
    return 1 / sqrtf((float)self->head_width);
}

/* A short block's spare columns go through the softmax too, so they must hold ordinary numbers. */
static void clear_spare_columns(block at, float *scores)
{
    if (at.queries < BLOCK)
        memset(scores, 0, at.keys * BLOCK * sizeof(float));
}

/* weights [keys, queries] = softmax(K Q^T / sqrt(head_width)) */
static void weigh(const attention *self, block at, const float *qkv, float *weights)
{
    size_t stride = 3 * self->heads * self->head_width;
    clear_spare_columns(at, weights);
    matmul(MATMUL_NT, at.keys, at.queries, self->head_width, score_scale(self), qkv + at.key, stride,
           qkv + at.query, stride, 0, weights, BLOCK);
    softmax_forward(at.keys, at.queries, weights);
}

static void block_forward(const attention *self, block at, const float *qkv, float *out, float *weights)
{
    size_t head_width = self->head_width, width = self->heads * head_width;
    weigh(self, at, qkv, weights);
    /* out [queries, head_width] = weights^T V */
    matmul(MATMUL_TN, at.queries, head_width, at.keys, 1, weights, BLOCK, qkv + at.value, 3 * width, 0,
           out + at.out, width);
}

static void block_backward(const attention *self, block at, const float *qkv, const float *d_out,
                           float *d_qkv, float *scratch)
{
    size_t head_width = self->head_width, width = self->heads * head_width, stride = 3 * width;
    float *weights = scratch, *d_scores = scratch + self->sequence * BLOCK, scale = score_scale(self);
    float keep = at.keys < self->sequence; /* the last block comes first, and meets every key */
    weigh(self, at, qkv, weights);
    /* d_V [keys, head_width] += weights d_out */
    matmul(MATMUL_NN, at.keys, head_width, at.queries, 1, weights, BLOCK, d_out + at.out, width, keep,
           d_qkv + at.value, stride);
    /* d_weights [keys, queries] = V d_out^T */
    clear_spare_columns(at, d_scores);
    matmul(MATMUL_NT, at.keys, at.queries, head_width, 1, qkv + at.value, stride, d_out + at.out, width, 0,
           d_scores, BLOCK);
    softmax_backward(at.keys, weights, d_scores);
    /* d_K [keys, head_width] += d_scores Q */
    matmul(MATMUL_NN, at.keys, head_width, at.queries, scale, d_scores, BLOCK, qkv + at.query, stride, keep,
           d_qkv + at.key, stride);
    /* d_Q [queries, head_width] = d_scores^T K */
    matmul(MATMUL_TN, at.queries, head_width, at.keys, scale, d_scores, BLOCK, qkv + at.key, stride, 0,
           d_qkv + at.query, stride);
}

void attention_forward(const attention *self, size_t rows, const float *qkv, float *out, float *scratch)
{
    for (size_t row = 0; row < rows; row += self->sequence)
        for (size_t head = 0; head < self->heads; head++)
            for (size_t query = 0; query < self->sequence; query += BLOCK)
                block_forward(self, block_at(self, row, head, query), qkv, out, scratch);
}

void attention_backward(const attention *self, size_t rows, const float *qkv, const float *d_out,
                        float *d_qkv, float *scratch)
{
    for (size_t row = 0; row < rows; row += self->sequence)
        for (size_t head = 0; head < self->heads; head++)
            for (size_t b = (self->sequence + BLOCK - 1) / BLOCK; b-- > 0;)
                block_backward(self, block_at(self, row, head, b * BLOCK), qkv, d_out, d_qkv, scratch);
}
