#include "codecs/coding.h"

#include "model/state.h"
#include "model/tensors.h"
#include "support/random.h"

#include <math.h>
#include <stdalign.h>

void coding_seed(coding *self, uint64_t seed, int sender, uint64_t index)
{
    self->shared = random_open(seed, "cells to send", 0, index);
    self->own = random_open(seed, "rounding", sender, index);
}

/* Under the codec's name, since a run may resume with another codec. */
void coding_attach(coding *self, gradlab_state *owner, const char *name)
{
    const gradlab_codec *codec = compression_codec(self->how);
    self->state = codec->takes_any_cells ? NULL : state_branch(state_branch(owner, codec->about.name), name);
}

gradlab_tensor coding_view(const coding *self, void *cells)
{
    return tensor_vector(cells, self->tensor.kind, self->tensor.count - self->padding);
}

static gradlab_coding call_in(const coding *self, int phase, gradlab_state *state)
{
    return (gradlab_coding){&self->how->codec.settings, self->tensor, state, phase, self->shared, self->own};
}

size_t coding_bytes(const coding *self, int phase)
{
    gradlab_coding code = call_in(self, phase, NULL);
    return compression_codec(self->how)->size_bytes(&code);
}

gradlab_coding_cost coding_cost(const coding *self, int phase)
{
    const gradlab_codec *codec = compression_codec(self->how);
    gradlab_coding code = call_in(self, phase, NULL);
    if (codec->cost) {
        gradlab_coding_cost cost = codec->cost(&code);
        if (!isfinite(cost.encode_flops + cost.decode_flops + cost.sum_flops) ||
            fmin(cost.encode_flops, fmin(cost.decode_flops, cost.sum_flops)) < 0)
            misuse_by("codec", codec->about.name, "needs a `cost` that is finite and not negative");
        return cost;
    }
    double cells = (double)self->tensor.count;
    double sent_cells = (double)codec->size_bytes(&code) / (double)gradlab_cell_bytes(self->tensor.kind);
    return (gradlab_coding_cost){cells, cells, sent_cells};
}

const gradlab_reduction *coding_summation(const coding *self, int phase)
{
    const gradlab_codec *codec = compression_codec(self->how);
    if (!codec->summation)
        return NULL;
    gradlab_coding code = call_in(self, phase, NULL);
    const gradlab_reduction *sum = codec->summation(&code);
    if (!sum || !sum->combine || !sum->element_bytes || codec->size_bytes(&code) % sum->element_bytes)
        misuse_by("codec", codec->about.name,
                  "needs a `summation` that returns a reduction whose elements fill an encoding");
    return sum;
}

/* Plain cells need no more than their own alignment, which spares a message's copy. */
static bool is_aligned(const coding *self, const void *address)
{
    size_t alignment =
        compression_encodes(self->how) ? alignof(max_align_t) : gradlab_cell_bytes(self->tensor.kind);
    return (uintptr_t)address % alignment == 0;
}

/* The encoding itself, or a copy in `*room`, which is made once and which the caller frees. */
static const void *aligned(const coding *self, int phase, const uint8_t *encoded, void **room)
{
    if (is_aligned(self, encoded))
        return encoded;
    size_t size_bytes = coding_bytes(self, phase);
    if (!*room)
        *room = g_malloc(size_bytes + 1);
    return memcpy(*room, encoded, size_bytes);
}

static size_t unpadded_bytes(const coding *self)
{
    return (self->tensor.count - self->padding) * gradlab_cell_bytes(self->tensor.kind);
}

/* NULL where there is no padding. */
static void *padded_copy(const coding *self, const void *cells)
{
    if (!self->padding)
        return NULL;
    size_t padding_bytes = self->padding * gradlab_cell_bytes(self->tensor.kind);
    void *copy = g_malloc(unpadded_bytes(self) + padding_bytes);
    memset(mempcpy(copy, cells, unpadded_bytes(self)), 0, padding_bytes);
    return copy;
}

void coding_encode(const coding *self, int phase, const void *cells, uint8_t *encoded)
{
    g_autofree void *padded = padded_copy(self, cells);
    gradlab_coding code = call_in(self, phase, self->state);
    code.tensor.cells = padded ? padded : (void *)cells;
    if (is_aligned(self, encoded))
        return compression_codec(self->how)->encode(&code, encoded);
    size_t size_bytes = coding_bytes(self, phase);
    g_autofree void *room = g_malloc0(size_bytes + 1);
    compression_codec(self->how)->encode(&code, room);
    memcpy(encoded, room, size_bytes);
}

void coding_receive(const coding *self, int phase, const uint8_t *sum)
{
    const gradlab_codec *codec = compression_codec(self->how);
    if (!codec->receive || !codec->summation)
        return;
    g_autofree void *room = NULL;
    gradlab_coding code = call_in(self, phase, self->state);
    codec->receive(&code, aligned(self, phase, sum, &room));
}

void coding_add(const coding *self, encodings given, double weight, void *cells)
{
    g_autofree void *room = NULL;
    g_autofree void *padded = padded_copy(self, cells);
    gradlab_coding code = call_in(self, coding_last_phase(self), self->state);
    gradlab_tensor sum = self->tensor;
    sum.cells = padded ? padded : cells;
    for (int i = 0; i < given.count; i++) {
        const void *encoded = aligned(self, code.phase, given.first + i * given.stride_bytes, &room);
        compression_codec(self->how)->add(&code, encoded, weight, &sum);
    }
    if (padded)
        memcpy(cells, padded, unpadded_bytes(self));
}
