#include "workloads/neural/layer.h"

#include "model/tensors.h"
#include "support/random.h"
#include "support/simd.h"

#include <glib.h>
#include <math.h>
#include <string.h>

void sink_add(gradient_sink sink, size_t first_cell, size_t count, const float *gradient)
{
    gradlab_tensor to = tensor_vector(sink.cells + first_cell, GRADLAB_FLOATS, count);
    gradlab_tensor from = tensor_vector((float *)gradient, GRADLAB_FLOATS, count);
    if (sink.keep == 0)
        gradlab_assign(&to, sink.scale, &from);
    else
        gradlab_add(&to, sink.scale, &from);
}

void sink_add_zeros(gradient_sink sink, size_t first_cell, size_t count)
{
    if (sink.keep == 0)
        memset(sink.cells + first_cell, 0, count * sizeof(float));
}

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
        sink_add(sink, first_cell + first, count, sums);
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

void *arena_take(arena *self, size_t bytes)
{
    size_t at = self->end;
    self->end += (bytes + CACHE_LINE_BYTES - 1) / CACHE_LINE_BYTES * (CACHE_LINE_BYTES / sizeof(float));
    return self->start ? self->start + at : NULL;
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
