#include "workloads/neural/dense.h"

#include "model/matmul.h"
#include "support/simd.h"

#include <glib.h>
#include <string.h>

dense_layer dense_add(gradlab_model *model, const char *name, dense_shape shape)
{
    dense_layer self = {shape.inputs, shape.outputs, !shape.without_bias};
    double cells_out = (double)MAX(shape.rows_per_sample, 1) * (double)shape.outputs;
    double product_flops = 2 * cells_out * (double)shape.inputs;
    g_autofree char *weight = g_strconcat(name, ".weight", NULL), *bias = g_strconcat(name, ".bias", NULL);
    self.weight = gradlab_add_tensor(
        model,
        (gradlab_tensor){
            .name = weight, .axes = 2, .shape = {self.outputs, self.inputs}, .hidden = shape.hidden},
        (shape.first ? 1 : 2) * product_flops);
    if (self.has_bias)
        self.bias = gradlab_add_tensor(
            model, (gradlab_tensor){.name = bias, .axes = 1, .shape = {self.outputs}}, cells_out);
    model->forward_flops += product_flops + (self.has_bias ? cells_out : 0);
    return self;
}

void dense_initialize(const dense_layer *self, float *parameters, gradlab_random *random)
{
    layer_draw_uniform(parameters + self->weight, self->outputs * self->inputs, self->inputs, random);
    if (self->has_bias)
        layer_draw_uniform(parameters + self->bias, self->outputs, self->inputs, random);
}

void dense_forward(const dense_layer *self, const float *parameters, size_t rows, const float *in, float *out)
{
    size_t inputs = self->inputs, outputs = self->outputs;
    for (size_t row = 0; self->has_bias && row < rows; row++)
        memcpy(out + row * outputs, parameters + self->bias, outputs * sizeof(float));
    /* out [rows, outputs] += in [rows, inputs] weight^T [inputs, outputs] */
    matmul(MATMUL_NT, rows, outputs, inputs, 1, in, inputs, parameters + self->weight, inputs, self->has_bias,
           out, outputs);
}

void dense_backward(const dense_layer *self, const float *parameters, size_t rows, const float *in,
                    const float *d_out, float *d_in, gradient_sink sink)
{
    size_t inputs = self->inputs, outputs = self->outputs;
    /* d_in [rows, inputs] = d_out [rows, outputs] weight [outputs, inputs] */
    if (d_in)
        matmul(MATMUL_NN, rows, inputs, outputs, 1, d_out, outputs, parameters + self->weight, inputs, 0,
               d_in, inputs);
    /* d_weight [outputs, inputs] = d_out^T [outputs, rows] in [rows, inputs] */
    matmul(MATMUL_TN, outputs, inputs, rows, sink.scale, d_out, outputs, in, inputs, sink.keep,
           sink.cells + self->weight, inputs);
    if (self->has_bias)
        sink_column_sums(sink, self->bias, rows, outputs, d_out);
}

void dense_transpose(const dense_layer *self, const float *parameters, float *transposed)
{
    matrix_transpose(self->outputs, self->inputs, parameters + self->weight, transposed + self->weight);
}

KERNEL void dense_forward_transposed(const dense_layer *self, const float *parameters,
                                     const float *transposed, size_t rows, const float *in,
                                     const float *residual, float *out)
{
    size_t inputs = self->inputs, outputs = self->outputs;
    /* The product comes first, since it hides the wait for memory that is not yet in the cache. */
    matmul(MATMUL_NN, rows, outputs, inputs, 1, in, inputs, transposed + self->weight, outputs, 0, out,
           outputs);
    for (size_t first = 0; first < rows * outputs; first += outputs) {
        if (self->has_bias) {
#pragma omp simd
            for (size_t i = 0; i < outputs; i++)
                out[first + i] += parameters[self->bias + i];
        }
        if (residual) {
#pragma omp simd
            for (size_t i = 0; i < outputs; i++)
                out[first + i] += residual[first + i];
        }
    }
}

/* Both go through the weights row by row, so that all samples find a row in the cache. */
void dense_forward_sparse(const dense_layer *self, const float *parameters, size_t rows,
                          const gradlab_samples *samples, const uint32_t *indices, float *out)
{
    for (size_t output = 0; output < self->outputs; output++) {
        const float *weights = parameters + self->weight + output * self->inputs;
        for (size_t row = 0; row < rows; row++) {
            size_t end = samples->offsets[indices[row] + 1];
            float sum = self->has_bias ? parameters[self->bias + output] : 0;
            for (size_t entry = samples->offsets[indices[row]]; entry < end; entry++)
                sum += samples->values[entry] * weights[samples->columns[entry]];
            out[row * self->outputs + output] = sum;
        }
    }
}

void dense_backward_sparse(const dense_layer *self, size_t rows, const gradlab_samples *samples,
                           const uint32_t *indices, const float *d_out, gradient_sink sink)
{
    for (size_t output = 0; output < self->outputs; output++) {
        size_t first_cell = self->weight + output * self->inputs;
        sink_add_zeros(sink, first_cell, self->inputs);
        for (size_t row = 0; row < rows; row++) {
            size_t end = samples->offsets[indices[row] + 1];
            float slope = sink.scale * d_out[row * self->outputs + output];
            for (size_t entry = samples->offsets[indices[row]]; slope != 0 && entry < end; entry++)
                sink.cells[first_cell + samples->columns[entry]] += slope * samples->values[entry];
        }
    }
    if (self->has_bias)
        sink_column_sums(sink, self->bias, rows, self->outputs, d_out);
}
