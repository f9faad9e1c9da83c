/* PowerSGD (Vogels et al. 2019) sends a matrix M as two thin ones, found by one step of power iteration:
 *
 *     phase 0   P = M Q, summed over the senders and then made orthonormal
 *     phase 1   Q = M' P, summed; the sum of all M is taken to be P Q'
 *
 * Q is kept, so the iteration goes on from one exchange to the next. A tensor of more axes is a matrix with a
 * row for each index of its first. Both factors are stored column after column. */
#include "codecs/cells.h"
#include "model/matmul.h"
#include "model/tensors.h"

#include <float.h>
#include <string.h>

typedef struct {
    int rank;
} powersgd_settings;

static const gradlab_flag flags[] = {{"compress-rank", GRADLAB_INTEGER, offsetof(powersgd_settings, rank),
                                      "the rank of the approximation of each matrix", .preset = "4",
                                      .least = 1, .most = 1024},
                                     {0}};

typedef struct {
    size_t rows, columns;
    size_t
        rank; /* 0 where the factors would be no smaller than the tensor, which then goes whole in phase 1 */
} matrix_shape;

static matrix_shape shape_of(const gradlab_coding *code)
{
    size_t rows = code->tensor.shape[0], columns = code->tensor.count / rows;
    size_t rank = ((const powersgd_settings *)code->settings)->rank;
    return (matrix_shape){rows, columns, rank * (rows + columns) < code->tensor.count ? rank : 0};
}

static gradlab_tensor factor_of(const gradlab_coding *code, int phase)
{
    matrix_shape shape = shape_of(code);
    return gradlab_remember(code->state, phase ? "Q" : "P", code->tensor.kind,
                            shape.rank * (phase ? shape.columns : shape.rows));
}

static gradlab_tensor column_of(const gradlab_tensor *factor, size_t index, size_t length)
{
    return tensor_slice(factor, index * length, length);
}

KERNEL static double dot(const gradlab_tensor *left, const gradlab_tensor *right)
{
    size_t count = left->count;
    GRADLAB_WITH_REAL(left->kind, {
        const real *a = left->cells, *b = right->cells;
        real sum = 0;
        _Pragma("omp simd reduction(+ : sum)") for (size_t i = 0; i < count; i++) sum += a[i] * b[i];
        return sum;
    });
}

/* Gram-Schmidt, twice over so that rounding leaves nothing. A column that the earlier ones span becomes 0. */
static void orthonormalize(const gradlab_tensor *factor, size_t rank)
{
    size_t length = factor->count / rank;
    double rounding = 8 * (factor->kind == GRADLAB_DOUBLES ? DBL_EPSILON : FLT_EPSILON);
    for (size_t k = 0; k < rank; k++) {
        gradlab_tensor column = column_of(factor, k, length);
        double before = sqrt(dot(&column, &column));
        for (size_t turn = 0; turn < 2 * k; turn++) {
            gradlab_tensor earlier = column_of(factor, turn % k, length);
            gradlab_add(&column, -dot(&column, &earlier), &earlier);
        }
        double norm = sqrt(dot(&column, &column));
        gradlab_assign(&column, isinf(before) ? NAN : norm <= rounding * before ? 0 : 1 / norm, &column);
    }
}

/* A column of zeros would stay so for ever. All senders draw the same one in its place. */
static void refresh(const gradlab_tensor *q, matrix_shape shape, gradlab_random shared)
{
    orthonormalize(q, shape.rank);
    for (size_t k = 0; k < shape.rank; k++) {
        gradlab_tensor column = column_of(q, k, shape.columns);
        if (dot(&column, &column) > 0)
            continue;
        for (size_t i = 0; i < shape.columns; i++)
            gradlab_put(q, k * shape.columns + i, gradlab_normal(&shared) / sqrt((double)shape.columns));
    }
}

static size_t sent_cells(const gradlab_coding *code)
{
    matrix_shape shape = shape_of(code);
    if (!shape.rank)
        return code->phase ? code->tensor.count : 0;
    return shape.rank * (code->phase ? shape.columns : shape.rows);
}

static size_t size_bytes(const gradlab_coding *code)
{
    return sent_cells(code) * gradlab_cell_bytes(code->tensor.kind);
}

static gradlab_coding_cost cost(const gradlab_coding *code)
{
    matrix_shape shape = shape_of(code);
    double rank = (double)shape.rank, product = 2 * rank * (double)code->tensor.count;
    double per_orthonormal_row = 4 * rank * rank, sent = (double)sent_cells(code);
    if (code->phase)
        return (gradlab_coding_cost){product, product, sent};
    return (gradlab_coding_cost){product + per_orthonormal_row * (double)shape.columns,
                                 per_orthonormal_row * (double)shape.rows, sent};
}

static void encode(const gradlab_coding *code, void *encoded)
{
    matrix_shape shape = shape_of(code);
    const gradlab_tensor *m = &code->tensor;
    if (!shape.rank) {
        memcpy(encoded, m->cells, size_bytes(code));
    } else if (code->phase == 0) {
        gradlab_tensor q = factor_of(code, 1);
        refresh(&q, shape, code->shared);
        matmul_of_kind(m->kind, MATMUL_NT, shape.rank, shape.rows, shape.columns, 1, q.cells, m->cells, 0,
                       encoded);
    } else {
        matmul_of_kind(m->kind, MATMUL_NN, shape.rank, shape.columns, shape.rows, 1, factor_of(code, 0).cells,
                       m->cells, 0, encoded);
    }
}

static void receive(const gradlab_coding *code, const void *sum)
{
    size_t rank = shape_of(code).rank;
    if (!rank)
        return;
    gradlab_tensor factor = factor_of(code, code->phase);
    memcpy(factor.cells, sum, size_bytes(code));
    if (code->phase == 0)
        orthonormalize(&factor, rank);
}

static void add(const gradlab_coding *code, const void *encoded, double weight, const gradlab_tensor *sum)
{
    matrix_shape shape = shape_of(code);
    gradlab_tensor sent = tensor_vector((void *)encoded, sum->kind, sent_cells(code));
    if (shape.rank)
        matmul_of_kind(sum->kind, MATMUL_TN, shape.rows, shape.columns, shape.rank, weight,
                       factor_of(code, 0).cells, encoded, 1, sum->cells);
    else
        gradlab_add(sum, weight, &sent);
}

const gradlab_codec codec_powersgd = {.about = {"powersgd", "each matrix as the product of two thin ones",
                                                GRADLAB_FLAGS(flags, powersgd_settings)},
                                      .size_bytes = size_bytes,
                                      .encode = encode,
                                      .add = add,
                                      .biased = true,
                                      .cost = cost,
                                      .summation = cells_summation,
                                      .phases = 2,
                                      .receive = receive};
