/* QSGD (Alistarh et al. 2017), scaled by each block's largest cell. A cell goes to one of the two levels
 * beside it with the chances that make its mean exact, so nothing needs feeding back. */
#include "methods/compressors/quantized.h"

#include <math.h>

static float quantize(const double *values, size_t count, int top, random_stream *random, uint16_t *codes)
{
    double largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = isnan(values[i]) || fabs(values[i]) > largest ? fabs(values[i]) : largest;
    float scale = (float)largest;
    if (scale < largest)
        scale = nextafterf(scale, INFINITY);
    bool has_levels = scale > 0 && isfinite(scale);
    for (size_t i = 0; i < count; i++) {
        double level = has_levels ? (values[i] / scale + 1) * top / 2 + random_uniform(random) : 0;
        codes[i] = MIN((int)level, top);
    }
    return scale;
}

/* One code is left unused so that 0 is a level. */
static quantizer format_of(compression how)
{
    return (quantizer){how.bits, (1 << how.bits) - 2, quantize};
}

/* With levels h apart, n cells of size t beside a largest of 1 have a variance below both n h t and n h^2 /
 * 4, against a norm of 1 + n t^2. */
static double distortion(compression how)
{
    double spread = sqrt(QUANTIZED_BLOCK_CELLS) / format_of(how).top;
    return fmin(spread, spread * spread);
}

static size_t size_bytes(const coding *code)
{
    return quantized_size_bytes(format_of(code->how), code->count);
}

static coding_cost cost(const coding *code)
{
    return (coding_cost){8 * (double)code->count, 2 * (double)code->count};
}

static void encode(const coding *code, const double *values, uint8_t *encoded)
{
    quantized_encode(format_of(code->how), code, values, encoded);
}

static void add(const coding *code, const uint8_t *encoded, double weight, double *sum)
{
    quantized_add(format_of(code->how), code, encoded, weight, sum);
}

const compressor compressor_qsgd = {
    .about = {"qsgd", "a few bits a cell, rounded at random without bias", .reads = "bits"},
    .distortion = distortion,
    .size_bytes = size_bytes,
    .cost = cost,
    .encode = encode,
    .add = add};
