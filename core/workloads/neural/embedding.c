#include "workloads/neural/embedding.h"

#include "support/simd.h"

embedding embedding_add(gradlab_model *model, const char *tokens_name, const char *positions_name,
                        size_t vocabulary, size_t sequence, size_t width)
{
    double cells = (double)sequence * (double)width;
    embedding self = {vocabulary, sequence, width};
    self.tokens = gradlab_add_tensor(
        model, (gradlab_tensor){.name = tokens_name, .axes = 2, .shape = {vocabulary, width}}, cells);
    self.positions = gradlab_add_tensor(
        model, (gradlab_tensor){.name = positions_name, .axes = 2, .shape = {sequence, width}}, cells);
    model->forward_flops += cells;
    return self;
}

KERNEL void embedding_forward(const embedding *self, const float *parameters, size_t rows,
                              const uint32_t *tokens, float *out)
{
    size_t width = self->width;
    for (size_t r = 0; r < rows; r++, out += width) {
        const float *token = parameters + self->tokens + tokens[r] * width;
        const float *position = parameters + self->positions + r % self->sequence * width;
#pragma omp simd
        for (size_t i = 0; i < width; i++)
            out[i] = token[i] + position[i];
    }
}

KERNEL void embedding_backward(const embedding *self, size_t rows, const uint32_t *tokens, const float *d_out,
                               gradient_sink sink)
{
    size_t width = self->width;
    /* d_out as [sequences, sequence * width] has one column for each cell of the positions. */
    sink_column_sums(sink, self->positions, rows / self->sequence, self->sequence * width, d_out);
    for (size_t r = 0; r < rows; r++, d_out += width) {
        float *d_token = sink.cells + self->tokens + tokens[r] * width;
#pragma omp simd
        for (size_t i = 0; i < width; i++)
            d_token[i] += sink.scale * d_out[i];
    }
}
