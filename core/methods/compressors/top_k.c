/* The largest cells, each as a 4-byte index and its value (Aji and Heafield 2017; Stich et al. 2018). Senders
 * choose different cells, so their encodings cannot be summed. */
#include "net/compressor.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>
#include <string.h>

static size_t entry_bytes(const coding *code)
{
    return sizeof(uint32_t) + code->cell_bytes;
}

static size_t size_bytes(const coding *code)
{
    return coding_kept(code) * entry_bytes(code);
}

/* A magnitude, about three comparisons to find the threshold, and one against it. */
static coding_cost cost(const coding *code)
{
    return (coding_cost){5 * (double)code->count, (double)coding_kept(code)};
}

static double magnitude(double value)
{
    return isnan(value) ? INFINITY : fabs(value);
}

static void encode(const coding *code, const double *values, uint8_t *encoded)
{
    size_t dropped = code->count - coding_kept(code), ties = 0;
    g_autofree double *sizes = g_new(double, code->count);
    for (size_t i = 0; i < code->count; i++)
        sizes[i] = magnitude(values[i]);
    double threshold = gsl_stats_select(sizes, 1, code->count, dropped);
    for (size_t i = dropped; i < code->count; i++)
        ties += sizes[i] == threshold;
    for (uint32_t i = 0; i < code->count; i++) {
        double size = magnitude(values[i]);
        if (size < threshold || (size == threshold && !ties))
            continue;
        ties -= size == threshold;
        memcpy(encoded, &i, sizeof i);
        cells_store(encoded + sizeof i, code->cell_bytes, &values[i], 1);
        encoded += entry_bytes(code);
    }
}

static void add(const coding *code, const uint8_t *encoded, double weight, double *sum)
{
    for (const uint8_t *end = encoded + size_bytes(code); encoded < end; encoded += entry_bytes(code)) {
        uint32_t index;
        memcpy(&index, encoded, sizeof index);
        if (index < code->count)
            cells_add_to(encoded + sizeof index, code->cell_bytes, weight, &sum[index], 1);
    }
}

const compressor compressor_top_k = {
    .about = {"top-k", "the largest cells, with error feedback", .reads = "keep"},
    .feeds_back = true,
    .distortion = coding_share_dropped,
    .size_bytes = size_bytes,
    .cost = cost,
    .encode = encode,
    .add = add};
