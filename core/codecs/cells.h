/* What several codecs need of a tensor's cells. */
#pragma once

#include "gradlab/codec.h"
#include "support/simd.h"

#include <glib.h>
#include <math.h>

static inline const gradlab_reduction *cells_summation(const gradlab_coding *code)
{
    return code->tensor.kind == GRADLAB_DOUBLES ? &gradlab_sum_double : &gradlab_sum_float;
}

typedef struct {
    double keep;
} sparsifier_settings;

extern const gradlab_flag sparsifier_flags[];

/* The number of cells that are sent. */
static inline size_t sparsifier_kept(const gradlab_coding *code)
{
    const sparsifier_settings *settings = code->settings;
    return (size_t)fmax(1, round(settings->keep * (double)code->tensor.count));
}

double sparsifier_distortion(const void *settings);

typedef union {
    double value;
    int64_t bits;
} __attribute__((may_alias)) double_bits;

typedef union {
    float value;
    int32_t bits;
} __attribute__((may_alias)) float_bits;

/* The largest magnitude, or NaN if any cell is. Magnitudes are ordered as their bits are, and comparing those
 * makes a vector loop. */
KERNEL_PART double cells_largest(const void *cells, gradlab_row_kind kind, size_t count)
{
    if (kind == GRADLAB_DOUBLES) {
        int64_t most = 0;
        for (size_t i = 0; i < count; i++)
            most = MAX(most, ((const double_bits *)cells)[i].bits & INT64_MAX);
        return (double_bits){.bits = most}.value;
    }
    int32_t most = 0;
    for (size_t i = 0; i < count; i++)
        most = MAX(most, ((const float_bits *)cells)[i].bits & INT32_MAX);
    return (float_bits){.bits = most}.value;
}
