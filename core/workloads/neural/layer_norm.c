#include "workloads/neural/layer_norm.h"

#include "support/simd.h"

#include <glib.h>
#include <math.h>

#define EPSILON 1e-5F

/* Flops per cell. */
enum { FORWARD_FLOPS = 8, INPUT_FLOPS = 12, WEIGHT_FLOPS = 4, BIAS_FLOPS = 1 };

layer_norm layer_norm_add(gradlab_model *model, const char *name, size_t width, size_t rows_per_sample)
{
    double cells = (double)rows_per_sample * (double)width;
    g_autofree char *weight = g_strconcat(name, ".weight", NULL), *bias = g_strconcat(name, ".bias", NULL);
    layer_norm self = {width};
    self.weight = gradlab_add_tensor(model, (gradlab_tensor){.name = weight, .axes = 1, .shape = {width}},
                                     (INPUT_FLOPS + WEIGHT_FLOPS) * cells);
    self.bias = gradlab_add_tensor(model, (gradlab_tensor){.name = bias, .axes = 1, .shape = {width}},
                                   BIAS_FLOPS * cells);
    model->forward_flops += FORWARD_FLOPS * cells;
    return self;
}

void layer_norm_initialize(const layer_norm *self, float *parameters)
{
    for (size_t i = 0; i < self->width; i++) {
        parameters[self->weight + i] = 1;
        parameters[self->bias + i] = 0;
    }
}

KERNEL void layer_norm_forward(const layer_norm *self, const float *parameters, size_t rows, const float *in,
                               float *out, row_moments *moments)
{
    size_t width = self->width;
    const float *weight = parameters + self->weight, *bias = parameters + self->bias;
    for (size_t r = 0; r < rows; r++, in += width, out += width) {
        float sum = 0, squares = 0;
#pragma omp simd reduction(+ : sum)
        for (size_t i = 0; i < width; i++)
            sum += in[i];
        float mean = sum / (float)width;
#pragma omp simd reduction(+ : squares)
        for (size_t i = 0; i < width; i++)
            squares += (in[i] - mean) * (in[i] - mean);
        float inverse_deviation = 1 / sqrtf(squares / (float)width + EPSILON);
#pragma omp simd
        for (size_t i = 0; i < width; i++)
            out[i] = (in[i] - mean) * inverse_deviation * weight[i] + bias[i];
        moments[r] = (row_moments){mean, inverse_deviation};
    }
}

/* With n the normalized row and g = d_out * weight, d_in = (g - mean(g) - n mean(g n)) / deviation. */
KERNEL_PART void add_input_gradient(size_t width, const float *weight, const float *in, row_moments row,
                                    const float *d_out, float *d_in)
{
    float sum = 0, projection = 0;
#pragma omp simd reduction(+ : sum, projection)
    for (size_t i = 0; i < width; i++) {
        sum += d_out[i] * weight[i];
        projection += d_out[i] * weight[i] * (in[i] - row.mean);
    }
    float mean = sum / (float)width;
    float slope = projection * row.inverse_deviation * row.inverse_deviation / (float)width;
#pragma omp simd
    for (size_t i = 0; i < width; i++)
        d_in[i] += (d_out[i] * weight[i] - mean - (in[i] - row.mean) * slope) * row.inverse_deviation;
}

KERNEL void layer_norm_backward(const layer_norm *self, const float *parameters, size_t rows, const float *in,
                                const row_moments *moments, const float *d_out, float *d_in,
                                gradient_sink sink)
{
    size_t width = self->width;
    for (size_t r = 0; r < rows; r++)
        add_input_gradient(width, parameters + self->weight, in + r * width, moments[r], d_out + r * width,
                           d_in + r * width);

    enum { BLOCK = 256 };
    for (size_t first = 0; first < width; first += BLOCK) {
        size_t count = MIN(width - first, BLOCK);
        float d_weight[BLOCK] = {0}, d_bias[BLOCK] = {0};
        for (size_t r = 0, cell = first; r < rows; r++, cell += width) {
            row_moments row = moments[r];
#pragma omp simd
            for (size_t i = 0; i < count; i++) {
                d_weight[i] += d_out[cell + i] * (in[cell + i] - row.mean) * row.inverse_deviation;
                d_bias[i] += d_out[cell + i];
            }
        }
        sink_add(sink, self->weight + first, count, d_weight);
        sink_add(sink, self->bias + first, count, d_bias);
    }
}
