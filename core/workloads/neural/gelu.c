#include "workloads/neural/gelu.h"

#include "workloads/neural/exponential.h"

#include <math.h>

KERNEL void gelu_forward(size_t count, float *values, float *slopes)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        float x = values[i], density = 0.398942280F * exp_nonpositive(-0.5F * x * x);
        /* 1 - Phi(|x|) to within 7.5e-8, by formula 26.2.17 of Abramowitz and Stegun. */
        float t = 1 / (1 + 0.2316419F * fabsf(x));
        float series =
            0.319381530F + t * (-0.356563782F + t * (1.781477937F + t * (-1.821255978F + t * 1.330274429F)));
        float below = 0.5F + copysignf(0.5F - density * t * series, x); /* Phi(x) */
        values[i] = x * below;
        slopes[i] = below + x * density;
    }
}

KERNEL void gelu_backward(size_t count, const float *slopes, float *d_values)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        d_values[i] *= slopes[i];
}
