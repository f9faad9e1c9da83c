#include "gradlab/samples.h"
#include "support/fail.h"
#include "support/simd.h"

#include <string.h>

/* A sample lies anywhere in far more memory than the caches hold, so it is asked for this many samples early.
 */
enum { SAMPLES_AHEAD = 2, MOST_PREFETCHED_BYTES = 1024 };

KERNEL static void gather_pixels(const gradlab_samples *samples, const uint32_t *indices, size_t count,
                                 float *restrict rows)
{
    /* 1/255 in two parts. The first product is exact, so the sum is the quotient to the last bit, and takes a
     * fraction of a division's time. */
    const float high = 0x1.01p-8F, low = 0x1p-16F / 255;
    size_t features = samples->features;
    for (size_t i = 0; i < count; i++, rows += features) {
        const uint8_t *restrict pixels = samples->bytes + indices[i] * features;
        const uint8_t *later = samples->bytes + indices[MIN(i + SAMPLES_AHEAD, count - 1)] * features;
        for (size_t at = 0; at < MIN(features, MOST_PREFETCHED_BYTES); at += CACHE_LINE_BYTES)
            __builtin_prefetch(later + at);
#pragma omp simd
        for (size_t at = 0; at < features; at++)
            rows[at] = (float)pixels[at] * high + (float)pixels[at] * low;
    }
}

static void gather_one(const gradlab_samples *samples, size_t sample, float *row)
{
    size_t features = samples->features;
    if (samples->offsets) {
        memset(row, 0, features * sizeof *row);
        for (size_t entry = samples->offsets[sample]; entry < samples->offsets[sample + 1]; entry++)
            row[samples->columns[entry]] = samples->values[entry];
    } else if (samples->values) {
        memcpy(row, samples->values + sample * features, features * sizeof *row);
    } else if (samples->bytes) {
        for (size_t at = 0; at < features; at++)
            row[at] = samples->bytes[sample * features + at];
    }
}

void gradlab_gather(const gradlab_samples *samples, const uint32_t *indices, size_t count, float *rows)
{
    if (!samples || (count && (!indices || !rows)))
        misuse("was given NULL for its samples, indices or rows");
    if (!count)
        return;
    if (!samples->values && (!samples->bytes || samples->offsets))
        misuse("was given samples that have no features");
    for (size_t i = 0; i < count; i++)
        if (indices[i] >= samples->count)
            misuse("was asked for sample %u of %zu, which are numbered from 0", indices[i], samples->count);
    if (samples->bytes && samples->channels)
        gather_pixels(samples, indices, count, rows);
    else
        for (size_t i = 0; i < count; i++)
            gather_one(samples, indices[i], rows + i * samples->features);
}
