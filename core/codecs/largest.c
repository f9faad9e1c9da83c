/* A sample gives a bound that a few more than the wanted cells pass. One vector pass collects those, and a
 * radix selection among them finds the exact threshold (after Floyd and Rivest 1975). */
#include "codecs/largest.h"

#include "codecs/cells.h"
#include "support/random.h"

#include <string.h>

enum { SAMPLES = 2048, FEWEST_TO_SAMPLE = 4 * SAMPLES, MOST_DIGIT_BITS = 11, MASK_CELLS = 64 };

/* Magnitudes are ordered as their bits are. */
KERNEL_PART uint64_t key_of(double value)
{
    return MIN((double_bits){fabs(value)}.bits, (double_bits){INFINITY}.bits);
}

typedef struct {
    uint64_t key;
    size_t equals; /* how many with just that key are wanted */
} threshold;

/* Each turn counts the keys by their leading digit within the range that is left, and keeps those that share
 * the threshold's digit. `left` is room for as many keys. */
KERNEL static threshold select_threshold(const uint64_t *keys, size_t count, size_t wanted, uint64_t *left)
{
    for (;; keys = left) {
        uint64_t least = UINT64_MAX, most = 0;
        for (size_t i = 0; i < count; i++) {
            least = MIN(least, keys[i]);
            most = MAX(most, keys[i]);
        }
        if (least == most)
            return (threshold){least, wanted};
        int digit_bits = MIN((int)g_bit_storage(count), MOST_DIGIT_BITS);
        int shift = MAX(64 - __builtin_clzll(most - least) - digit_bits, 0);
        uint32_t counts[1 << MOST_DIGIT_BITS];
        uint64_t digit = (most - least) >> shift;
        memset(counts, 0, (digit + 1) * sizeof *counts);
        for (size_t i = 0; i < count; i++)
            counts[(keys[i] - least) >> shift]++;
        while (counts[digit] < wanted)
            wanted -= counts[digit--];
        size_t kept = 0;
        for (size_t i = 0; i < count; i++)
            if ((keys[i] - least) >> shift == digit)
                left[kept++] = keys[i];
        count = kept;
    }
}

/* Four standard deviations below the sample's estimate of the threshold. */
static double likely_bound(const gradlab_tensor *tensor, size_t wanted)
{
    double expected = (double)wanted * SAMPLES / (double)tensor->count;
    size_t rank = (size_t)(expected + 4 * sqrt(expected)) + 4, stride = tensor->count / SAMPLES;
    if (tensor->count < FEWEST_TO_SAMPLE || rank >= SAMPLES)
        return 0;
    uint64_t keys[SAMPLES];
    random_stream random = {0};
    for (size_t i = 0; i < SAMPLES; i++)
        keys[i] = key_of(gradlab_at(tensor, i * tensor->count / SAMPLES + random_below(&random, stride)));
    return (double_bits){.bits = (int64_t)select_threshold(keys, SAMPLES, rank, keys).key}.value;
}

/* Writes the indices of the cells that are not below the bound, and returns their number. */
KERNEL static size_t collect(const gradlab_tensor *tensor, double bound, uint32_t *indices)
{
    size_t found = 0, count = tensor->count, at = 0;
    GRADLAB_WITH_REAL(tensor->kind, {
        const real *cells = tensor->cells;
        real limit = (real)bound;
        for (; at + MASK_CELLS <= count; at += MASK_CELLS) {
            uint64_t mask = 0;
            for (uint64_t i = 0; i < MASK_CELLS; i++)
                mask |= (uint64_t) !((real)fabs(cells[at + i]) < limit) << i;
            for (; mask; mask &= mask - 1)
                indices[found++] = at + __builtin_ctzll(mask);
        }
    });
    for (; at < count; at++)
        if (!(fabs(gradlab_at(tensor, at)) < bound))
            indices[found++] = at;
    return found;
}

uint32_t *largest_cells(const gradlab_tensor *tensor, size_t wanted)
{
    uint32_t *indices = g_new(uint32_t, tensor->count);
    size_t found = collect(tensor, likely_bound(tensor, wanted), indices);
    if (found < wanted)
        found = collect(tensor, 0, indices);
    g_autofree uint64_t *keys = g_new(uint64_t, 2 * found);
    for (size_t i = 0; i < found; i++)
        keys[i] = key_of(gradlab_at(tensor, indices[i]));
    threshold cut = select_threshold(keys, found, wanted, keys + found);
    for (size_t i = 0, taken = 0; i < found; i++) {
        indices[taken] = indices[i];
        taken += keys[i] > cut.key;
        if (keys[i] == cut.key && cut.equals) {
            cut.equals--;
            taken++;
        }
    }
    return indices;
}
