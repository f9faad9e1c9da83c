/* The one place where a codec is called. It stands in for the members that a codec leaves out, and gives it
 * the aligned encodings and the padded cells that it was promised. */
#pragma once

#include "codecs/codec.h"

/* One tensor, or one run of cells, in one exchange. */
typedef struct {
    const compression *how;
    gradlab_tensor tensor; /* without cells */
    size_t padding;        /* so many of its last cells are not in the caller's vectors, and count as 0 */
    gradlab_state *state;
    gradlab_random shared, own;
} coding;

/* Gives it the streams of a sender's `index`th coding of a run. */
void coding_seed(coding *self, uint64_t seed, int sender, uint64_t index);
/* Gives it the branch of `owner` that belongs to the tensor of that name, unless its codec has no state. */
void coding_attach(coding *self, gradlab_state *owner, const char *name);

static inline int coding_last_phase(const coding *self)
{
    return MAX(compression_codec(self->how)->phases, 1) - 1;
}

/* The view of the cells that are not padding. */
gradlab_tensor coding_view(const coding *self, void *cells);

size_t coding_bytes(const coding *self, int phase);
gradlab_coding_cost coding_cost(const coding *self, int phase);
/* NULL where encodings cannot be summed. */
const gradlab_reduction *coding_summation(const coding *self, int phase);

/* In these an encoding needs no alignment. */
void coding_encode(const coding *self, int phase, const void *cells, uint8_t *encoded);
void coding_receive(const coding *self, int phase, const uint8_t *sum);

/* Encodings of the last phase, each `stride_bytes` after the one before. */
typedef struct {
    const uint8_t *first;
    int count;
    size_t stride_bytes;
} encodings;

/* cells += weight * decoded, for each in turn. */
void coding_add(const coding *self, encodings given, double weight, void *cells);
