/* What the layers of a neural network share. A layer is a description of where its tensors lie among the
 * parameters; activations belong to the caller, with one row per sample. */
#pragma once

#include "gradlab/workload.h"

/* Where a backward pass puts the gradient of its tensors: cells = keep * cells + scale * gradient.
 *
 *     the first chunk of a batch   {gradient, 1, 0}
 *     each later chunk             {gradient, 1, 1}
 *     a step of SGD                {parameters, -rate, 1}
 *
 * A layer has finished reading its parameters before it writes here. */
typedef struct {
    float *cells; /* laid out like the parameters */
    float scale;
    float keep; /* 0 or 1; with 0 the cells are not read */
} gradient_sink;

/* Give the sink the gradient of `count` cells. `gradient` may be those very cells. */
void sink_add(gradient_sink sink, size_t first_cell, size_t count, const float *gradient);
void sink_add_zeros(gradient_sink sink, size_t first_cell, size_t count);

/* Gives the sink the sums of the columns of a matrix [rows, columns], from `first_cell` on. */
void sink_column_sums(gradient_sink sink, size_t first_cell, size_t rows, size_t columns,
                      const float *matrix);

/* PyTorch's default for the weights and biases of dense and convolutional layers: uniform within
 * 1 / sqrt(fan_in) of 0. */
void layer_draw_uniform(float *cells, size_t count, size_t fan_in, gradlab_random *random);

/* With mean 0. */
void layer_draw_normal(float *cells, size_t count, double deviation, gradlab_random *random);

/* Counts the flops per sample of a layer without tensors, which follows the tensor that was added last. */
void layer_add_flops(gradlab_model *model, double forward, double backward);

/* Lays out arrays in a scratch, each on a cache line of its own. An arena without a start only measures them.
 */
typedef struct {
    float *start;
    size_t end;
} arena;

void *arena_take(arena *self, size_t bytes);
#define ARENA_TAKE(self, type, count) ((type *)arena_take(self, sizeof(type) * (count)))

/* Both work in place. The backward pass is given the forward pass's result. */
void relu_forward(size_t count, float *values);
void relu_backward(size_t count, const float *out, float *d_values);
