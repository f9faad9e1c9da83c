/* A fully connected layer, as torch.nn.Linear: out = in weight^T + bias. */
#pragma once

#include "workloads/neural/layer.h"

typedef struct {
    size_t inputs, outputs;
    bool has_bias;
    size_t weight; /* the first cell of [outputs, inputs] */
    size_t bias;   /* the first cell of [outputs] */
} dense_layer;

typedef struct {
    size_t inputs, outputs;
    size_t rows_per_sample; /* such as the positions of a sequence; 0 means 1 */
    bool without_bias;
    bool hidden; /* see gradlab_tensor */
    bool first;  /* no gradient flows on to its input */
} dense_shape;

/* Adds the tensors NAME.weight and NAME.bias to the model, and the layer's flops. */
dense_layer dense_add(gradlab_model *model, const char *name, dense_shape shape);
void dense_initialize(const dense_layer *self, float *parameters, gradlab_random *random);

/* in [rows, inputs], out [rows, outputs] */
void dense_forward(const dense_layer *self, const float *parameters, size_t rows, const float *in,
                   float *out);
/* d_out [rows, outputs]; d_in [rows, inputs] is overwritten, unless it is NULL. */
void dense_backward(const dense_layer *self, const float *parameters, size_t rows, const float *in,
                    const float *d_out, float *d_in, gradient_sink sink);

/* A faster forward pass for many rows under the same weights, which are transposed once and not by every
 * product. `transposed` is laid out like the parameters. `residual` [rows, outputs] is added, unless it is
 * NULL. */
void dense_transpose(const dense_layer *self, const float *parameters, float *transposed);
void dense_forward_transposed(const dense_layer *self, const float *parameters, const float *transposed,
                              size_t rows, const float *in, const float *residual, float *out);

/* Both passes for a first layer whose rows are these LIBSVM samples, in time that follows their entries. */
void dense_forward_sparse(const dense_layer *self, const float *parameters, size_t rows,
                          const gradlab_samples *samples, const uint32_t *indices, float *out);
void dense_backward_sparse(const dense_layer *self, size_t rows, const gradlab_samples *samples,
                           const uint32_t *indices, const float *d_out, gradient_sink sink);
