#include "workloads/neural/layer.h"

#include "model/tensors.h"
#include "support/random.h"
#include "support/simd.h"

#include <glib.h>
#include <math.h>

KERNEL void sink_column_sums(gradient_sink sink, size_t first_cell, size_t rows, size_t columns,
                             const float *matrix)
{
    enum { BLOCK = 256 };
    for (size_t first = 0; first < columns; first += BLOCK) {
        size_t count = MIN(columns - first, BLOCK);
        float sums[BLOCK] = {0};
        for (size_t row = 0; row < rows; row++) {
#pragma omp simd
            for (size_t j = 0; j < count; j++)
                sums[j] += matrix[row * columns + first + j];
        }
#pragma omp simd
        for (size_t j = 0; j < count; j++)
            sink_put(sink, first_cell + first + j, sums[j]);
    }
}

void layer_draw_uniform(float *cells, size_t count, size_t fan_in, gradlab_random *random)
{
    double bound = 1 / sqrt((double)fan_in);
    for (size_t i = 0; i < count; i++)
        cells[i] = (float)(bound * (2 * random_uniform(random) - 1));
}

void layer_draw_normal(float *cells, size_t count, double deviation, gradlab_random *random)
{
    for (size_t i = 0; i < count; i++)
        cells[i] = (float)(deviation * gradlab_normal(random));
}

void layer_add_flops(gradlab_model *model, double forward, double backward)
{
    tensor_list *tensors = (tensor_list *)model;
    model->forward_flops += forward;
    if (tensors->count) /* a model that was refused may have none */
        tensors->places[tensors->count - 1].backward_flops += backward;
}

size_t layer_reserve(size_t *end, size_t cells)
{
    size_t line = CACHE_LINE_BYTES / sizeof(float), start = *end;
    *end += (cells + line - 1) / line * line;
    return start;
}

KERNEL void relu_forward(size_t count, float *values)
{
    /* A NaN stays one, so that a run that diverges is seen to. */
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        values[i] = values[i] < 0 ? 0 : values[i];
}

KERNEL void relu_backward(size_t count, const float *out, float *d_values)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        float slope = d_values[i];
        d_values[i] = out[i] > 0 ? slope : 0;
    }
}
