/* The exponential as a softmax needs it, in a form that the compiler turns into vector code. */
#pragma once

#include "support/simd.h"

#include <stdint.h>
#include <string.h>

/* e^x for x <= 0, within 2e-7 of its size. Below -50 it is 0: next to the e^0 that every softmax has, that
 * is far under a float's precision, and it keeps slow denormal numbers out of the backward pass. */
KERNEL_PART float exp_nonpositive(float x)
{
    /* x = n ln 2 + r. Adding 1.5 * 2^23 rounds to a whole number, and leaves it in the lowest bits. */
    float shifted = x * 1.44269504F + 0x1.8p23F, n = shifted - 0x1.8p23F;
    float r = x - n * 0.693359375F + n * 2.12194440e-4F;
    float series =
        1 +
        r * (1 + r * (1.F / 2 +
                      r * (1.F / 6 + r * (1.F / 24 + r * (1.F / 120 + r * (1.F / 720 + r * (1.F / 5040)))))));
    uint32_t bits;
    memcpy(&bits, &shifted, sizeof bits);
    bits = (bits + 127) << 23;
    float result;
    memcpy(&result, &bits, sizeof bits);
    result *= series;
    /* A mask, since the compiler would make a branch of a choice between floats. */
    memcpy(&bits, &result, sizeof bits);
    bits &= -(uint32_t) !(x < -50);
    memcpy(&result, &bits, sizeof bits);
    return result;
}
