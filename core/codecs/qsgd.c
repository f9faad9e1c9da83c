/* QSGD (Alistarh et al. 2017), scaled by each block's largest cell. A cell goes to one of the two levels
 * beside it with the chances that make its mean exact, so nothing needs feeding back. */
#include "codecs/cells.h"
#include "codecs/quantized.h"

#include <string.h>

typedef struct {
    int bits;
} qsgd_settings;

static const gradlab_flag flags[] = {{"bits", GRADLAB_INTEGER, offsetof(qsgd_settings, bits),
                                      "the bits that a cell takes", .preset = "4", .least = 2, .most = 16},
                                     {0}};

KERNEL static float quantize(const gradlab_tensor *block, int top, random_stream *random,
                             uint32_t *restrict codes)
{
    size_t count = block->count;
    double largest = cells_largest(block->cells, block->kind, count);
    float scale = (float)largest;
    if (scale < largest)
        scale = nextafterf(scale, INFINITY);
    if (!(scale > 0 && isfinite(scale))) {
        memset(codes, 0, count * sizeof *codes);
        return scale;
    }
    random_stream draws = *random;
    GRADLAB_WITH_REAL(block->kind, {
        const real *values = block->cells;
        for (size_t i = 0; i < count; i++) {
            int level = (int)(((double)(values[i] / scale) + 1) * top / 2 + random_uniform(&draws));
            codes[i] = MIN(level, top);
        }
    });
    *random = draws;
    return scale;
}

/* One code is left unused so that 0 is a level. */
static quantizer format_of(const qsgd_settings *settings)
{
    return (quantizer){settings->bits, (1 << settings->bits) - 2, quantize};
}

/* With levels h apart, n cells of size t beside a largest of 1 have a variance below both n h t and n h^2 /
 * 4, against a norm of 1 + n t^2. */
static double distortion(const void *settings)
{
    double spread = sqrt(QUANTIZED_BLOCK_CELLS) / format_of(settings).top;
    return fmin(spread, spread * spread);
}

static size_t size_bytes(const gradlab_coding *code)
{
    return quantized_size_bytes(format_of(code->settings), code->tensor.count);
}

static gradlab_coding_cost cost(const gradlab_coding *code)
{
    return (gradlab_coding_cost){8 * (double)code->tensor.count, 2 * (double)code->tensor.count};
}

static void encode(const gradlab_coding *code, void *encoded)
{
    quantized_encode(format_of(code->settings), code, encoded);
}

static void add(const gradlab_coding *code, const void *encoded, double weight, const gradlab_tensor *sum)
{
    quantized_add(format_of(code->settings), encoded, weight, sum);
}

const gradlab_codec codec_qsgd = {.about = {"qsgd", "a few bits per cell, rounded at random without bias",
                                            GRADLAB_FLAGS(flags, qsgd_settings)},
                                  .size_bytes = size_bytes,
                                  .encode = encode,
                                  .add = add,
                                  .distortion = distortion,
                                  .cost = cost,
                                  .takes_any_cells = true};
