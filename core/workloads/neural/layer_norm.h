/* Layer normalization (Ba, Kiros and Hinton 2016), as torch.nn.LayerNorm: each row is brought to mean 0 and
 * variance 1, and then each column is scaled by its weight and shifted by its bias. */
#pragma once

#include "workloads/neural/layer.h"

typedef struct {
    size_t width;
    size_t weight, bias; /* the first cells of [width] each */
} layer_norm;

/* What the forward pass leaves for the backward pass, for one row. */
typedef struct {
    float mean, inverse_deviation;
} row_moments;

/* Adds the tensors NAME.weight and NAME.bias to the model, and the layer's flops. */
layer_norm layer_norm_add(gradlab_model *model, const char *name, size_t width, size_t rows_per_sample);
void layer_norm_initialize(const layer_norm *self, float *parameters);

/* in, out [rows, width]; moments [rows] */
void layer_norm_forward(const layer_norm *self, const float *parameters, size_t rows, const float *in,
                        float *out, row_moments *moments);
/* Adds to d_in [rows, width], which may so hold the gradient that came along a residual connection. */
void layer_norm_backward(const layer_norm *self, const float *parameters, size_t rows, const float *in,
                         const row_moments *moments, const float *d_out, float *d_in, gradient_sink sink);
