/* The Gaussian error linear unit (Hendrycks and Gimpel 2016), as torch.nn.GELU: x Phi(x), where Phi is the
 * distribution function of the standard normal. */
#pragma once

#include <stddef.h>

/* Per cell, for a model's count. */
enum { GELU_FORWARD_FLOPS = 8, GELU_BACKWARD_FLOPS = 1 };

/* Both work in place. The forward pass also writes each value's derivative to `slopes`, since it has the
 * exponential at hand. */
void gelu_forward(size_t count, float *values, float *slopes);
void gelu_backward(size_t count, const float *slopes, float *d_values);
