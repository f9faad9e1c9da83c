/* Forward passes as plain loops in double precision, for one sample. They are the reference for the layers'
 * values and, through finite differences, for their gradients. */
#pragma once

#include "workloads/neural/convolution.h"

/* max_pool2d(relu(conv2d(in)), 2). The result, of the shape that is put in `shape`, is the caller's. */
double *plain_convolution(image_shape *shape, const double *in, size_t filters, size_t kernel, size_t padding,
                          const double *weight, const double *bias);
/* `bias` may be NULL. The result is the caller's. */
double *plain_dense(size_t inputs, const double *in, size_t outputs, const double *weight,
                    const double *bias);
double plain_cross_entropy(size_t classes, const double *logits, size_t label);

/* The slope of `function` along one of its cells, which is put back as it was. */
double central_difference(double (*function)(const void *context), const void *context, double *cell);

/* Standard normal numbers times `scale`, which the caller frees. */
float *normal_floats(size_t count, double scale, gradlab_random *random);
double *doubles_of(size_t count, const float *floats);
