/* Cells chosen by a seed that all share, so no index travels and encodings can be summed. One cell is drawn
 * from each of k stretches that start at a random place, which gives every cell the chance k / count. */
#include "net/compressor.h"

typedef struct {
    random_stream random;
    size_t count, kept, origin;
} chooser;

static chooser chooser_open(const coding *code)
{
    chooser self = {code->shared, code->count, coding_kept(code)};
    self.origin = random_below(&self.random, self.count);
    return self;
}

static size_t choose(chooser *self, size_t stretch)
{
    size_t from = self->count * stretch / self->kept, to = self->count * (stretch + 1) / self->kept;
    return (self->origin + from + random_below(&self->random, to - from)) % self->count;
}

static size_t size_bytes(const coding *code)
{
    return coding_kept(code) * code->cell_bytes;
}

static coding_cost cost(const coding *code)
{
    double kept = (double)coding_kept(code);
    return (coding_cost){4 * kept, 5 * kept, kept};
}

static void encode(const coding *code, const double *values, uint8_t *encoded)
{
    chooser cells = chooser_open(code);
    for (size_t i = 0; i < cells.kept; i++)
        cells_store(encoded + i * code->cell_bytes, code->cell_bytes, &values[choose(&cells, i)], 1);
}

static void add(const coding *code, const uint8_t *encoded, double weight, double *sum)
{
    chooser cells = chooser_open(code);
    for (size_t i = 0; i < cells.kept; i++)
        cells_add_to(encoded + i * code->cell_bytes, code->cell_bytes, weight, &sum[choose(&cells, i)], 1);
}

const compressor compressor_random_k = {
    .about = {"random-k", "cells chosen by a shared seed, with error feedback", .reads = "keep"},
    .feeds_back = true,
    .distortion = coding_share_dropped,
    .size_bytes = size_bytes,
    .cost = cost,
    .encode = encode,
    .add = add,
    .summation = coding_cell_summation};
