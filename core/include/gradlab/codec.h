/* A codec sends a tensor in fewer bytes than its cells take. Sender and receiver both know the size of an
 * encoding beforehand, so none carries a length. Error feedback is applied around it.
 *
 * Most codecs have one phase: `encode` at the sender, and `add` at every receiver. With several phases, the
 * encodings of each phase are summed over the senders and given to `receive` before the next is encoded. The
 * last phase's sum goes to `receive` too, and is then what `add` decodes. */
#pragma once

#include "gradlab/member.h"
#include "gradlab/reduction.h"
#include "gradlab/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The exchange of one tensor. */
typedef struct {
    const void *settings;
    gradlab_tensor tensor; /* its cells are what is to be sent in `encode`, and otherwise NULL */
    gradlab_state *state;  /* this rank's, for this tensor; NULL in `size_bytes` and `cost` */
    int phase;
    gradlab_random shared; /* the same for every sender and receiver of this tensor in this exchange */
    gradlab_random own;    /* the sender's */
} gradlab_coding;

typedef struct {
    double encode_flops, decode_flops;
    double sum_flops; /* of two encodings, where they can be summed */
} gradlab_coding_cost;

typedef struct {
    gradlab_member about;
    size_t (*size_bytes)(const gradlab_coding *code);
    /* The encoding is aligned for any type. Values that are not finite should decode as such, to show
     * divergence. */
    void (*encode)(const gradlab_coding *code, void *encoded);
    /* sum += weight * decoded. It decodes others' encodings too, so it reads only the state that `receive`
     * wrote during this exchange. */
    void (*add)(const gradlab_coding *code, const void *encoded, double weight, const gradlab_tensor *sum);
    bool biased; /* its errors do not average out, so it gets error feedback by default */

    /* Optional: the most that E|decoded - x|^2 / |x|^2 can be, for automatic steps. By default 1. */
    double (*distortion)(const void *settings);
    /* Optional: what a phase is charged. By default a flop per cell to encode, and one to decode. */
    gradlab_coding_cost (*cost)(const gradlab_coding *code);
    /* Only where encodings can be summed as they are. They then go through an allreduce, and otherwise
     * through an allgather. Tensors travel together, so a phase has one reduction for all of them. */
    const gradlab_reduction *(*summation)(const gradlab_coding *code);
    int phases; /* 0 means 1; more need `summation` and `receive` */
    void (*receive)(const gradlab_coding *code, const void *sum);
    /* It has no state and heeds no shape, so it may be given any run of cells, such as a whole model. */
    bool takes_any_cells;
} gradlab_codec;

/* For sparse codecs. Writes the `count` cells of largest magnitude as entries, whose columns are their places
 * in the tensor, in rising order. */
void gradlab_largest(const gradlab_tensor *tensor, size_t count, gradlab_entry *entries);
/* sum += weight * entries. */
void gradlab_add_entries(const gradlab_tensor *sum, double weight, const gradlab_entry *entries,
                         size_t count);

#ifdef __cplusplus
}
#endif
