/* Seeded random streams. Each (seed, purpose, rank, index) names its own, so that no draw depends on the
 * order in which ranks run, and a resumed run needs no stored generator. The generator is SplitMix64, inline
 * because kernels draw once a sample. */
#pragma once

#include "gradlab/member.h"

#include <gsl/gsl_rng.h>
#include <stdint.h>

typedef gradlab_random random_stream;

random_stream random_open(uint64_t seed, const char *purpose, uint64_t rank, uint64_t index);

static inline uint64_t random_mix(uint64_t bits)
{
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

static inline uint64_t random_bits(random_stream *stream)
{
    return random_mix(stream->state += 0x9e3779b97f4a7c15);
}

/* In [0, 1). */
static inline double random_uniform(random_stream *stream)
{
    return (double)(int64_t)(random_bits(stream) >> 11) * 0x1p-53;
}

/* In [0, bound). */
static inline uint64_t random_below(random_stream *stream, uint64_t bound)
{
    return (uint64_t)(((unsigned __int128)random_bits(stream) * bound) >> 64);
}

void random_shuffle(random_stream *stream, uint32_t *items, size_t count);

/* The stream as GSL sees it, for gsl_ran_*. It borrows the stream and needs no freeing. */
gsl_rng random_as_gsl(random_stream *stream);
