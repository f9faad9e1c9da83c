/* A convolution, ReLU and the maximum of each 2 x 2 window, as in PyTorch's
 *
 *     max_pool2d(relu(conv2d(in, weight, bias, padding=padding)), 2)
 *
 * They are one layer because only a window's winner has a gradient, so the backward pass can skip at least
 * three quarters of the positions. */
#pragma once

#include "model/kernels/kernels.h"
#include "workloads/neural/layer.h"

typedef struct {
    size_t channels, height, width;
} image_shape;

static inline size_t image_cells(image_shape shape)
{
    return shape.channels * shape.height * shape.width;
}

typedef struct {
    image_shape in, out;
    size_t kernel, padding;
    size_t weight; /* the first cell of [out.channels, in.channels, kernel, kernel] */
    size_t bias;   /* the first cell of [out.channels] */
    const kernel_set *kernels;
} convolution_layer;

typedef struct {
    image_shape in;
    size_t filters, kernel, padding;
    bool first; /* no gradient flows on to its input */
} convolution_shape;

/* Adds the tensors NAME.weight and NAME.bias to the model, and the layer's flops. If the images are too small
 * or too large for it, refuses the model and is false. */
bool convolution_add(convolution_layer *self, gradlab_model *model, const char *name,
                     convolution_shape shape);
void convolution_initialize(const convolution_layer *self, float *parameters, gradlab_random *random);

/* Of the `scratch` of either pass, which starts on a cache line. */
size_t convolution_scratch_bytes(const convolution_layer *self);

/* in [rows, in.channels, in.height, in.width]; out and winners [rows, out.channels, out.height, out.width] */
void convolution_forward(const convolution_layer *self, const float *parameters, size_t rows, const float *in,
                         float *out, uint8_t *winners, void *scratch);
/* d_in is overwritten, unless it is NULL. */
void convolution_backward(const convolution_layer *self, const float *parameters, size_t rows,
                          const float *in, const uint8_t *winners, const float *d_out, float *d_in,
                          gradient_sink sink, void *scratch);
