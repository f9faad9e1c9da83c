/* Each cell's sign, times the mean magnitude of its block (Karimireddy et al. 2019). */
#include "codecs/quantized.h"
#include "support/simd.h"

#include <glib.h>
#include <math.h>

KERNEL static float quantize(const gradlab_tensor *block, G_GNUC_UNUSED int top,
                             G_GNUC_UNUSED random_stream *random, uint32_t *restrict codes)
{
    size_t count = block->count;
    double total = 0;
    GRADLAB_WITH_REAL(block->kind, {
        for (size_t i = 0; i < count; i++)
            codes[i] = ((const real *)block->cells)[i] > 0;
    });
    /* Doubles are added in order, which gives the same bits on every processor. */
    if (block->kind == GRADLAB_FLOATS) {
        float narrow = 0;
#pragma omp simd reduction(+ : narrow)
        for (size_t i = 0; i < count; i++)
            narrow += fabsf(((const float *)block->cells)[i]);
        total = narrow;
    } else {
        for (size_t i = 0; i < count; i++)
            total += fabs(((const double *)block->cells)[i]);
    }
    return (float)(total / (double)count);
}

static const quantizer format = {1, 1, quantize};

/* The worst block has one cell that is not 0. */
static double distortion(G_GNUC_UNUSED const void *settings)
{
    return 1 - 1.0 / QUANTIZED_BLOCK_CELLS;
}

static size_t size_bytes(const gradlab_coding *code)
{
    return quantized_size_bytes(format, code->tensor.count);
}

static gradlab_coding_cost cost(const gradlab_coding *code)
{
    return (gradlab_coding_cost){3 * (double)code->tensor.count, (double)code->tensor.count};
}

static void encode(const gradlab_coding *code, void *encoded)
{
    quantized_encode(format, code, encoded);
}

static void add(G_GNUC_UNUSED const gradlab_coding *code, const void *encoded, double weight,
                const gradlab_tensor *sum)
{
    quantized_add(format, encoded, weight, sum);
}

const gradlab_codec codec_sign = {.about = {"sign", "one bit per cell"},
                                  .size_bytes = size_bytes,
                                  .encode = encode,
                                  .add = add,
                                  .biased = true,
                                  .distortion = distortion,
                                  .cost = cost,
                                  .takes_any_cells = true};
