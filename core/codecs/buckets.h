/* What an exchange's plan holds: how the model is cut into buckets, and what each of them sends. */
#pragma once

#include "codecs/coding.h"
#include "codecs/exchange.h"

/* The cells that the codec is given at once: a tensor, or all of a bucket. */
typedef struct {
    coding code; /* without state and streams */
    size_t first_cell;
} bucket_part;

typedef struct {
    collective_plan collective; /* without an algorithm if the phase carries nothing */
    double encode_flops, decode_flops, sum_flops;
} bucket_phase;

typedef struct {
    const bucket_part *parts;
    int part_count;
    double backward_flops; /* in any unit, for its share of the backward pass */
    bucket_phase *phases;
} bucket;

struct exchange_plan {
    exchange_request request;
    bucket_part *parts; /* in the order of the cells */
    bucket *buckets;    /* in the order of sending, which is the reverse */
    int part_count, bucket_count, phase_count;
    double backward_flops; /* of all buckets */
    size_t buffer_bytes;   /* of the largest collective */
    GPtrArray *collectives;
};
