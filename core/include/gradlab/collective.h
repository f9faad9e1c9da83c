/* A collective algorithm is a schedule, which says what each rank sends and receives in each round, and a
 * formula for its time. gradlab moves the data.
 *
 * Every operation works in place on one buffer per rank, which is cut into equal blocks. A gather, scatter,
 * allgather or all-to-all has one block per rank; the algorithm of any other operation chooses the number.
 *
 * A schedule is a pure function of shape, rank and round. Rounds are numbered alike on all ranks, so a send
 * and its receive have the same number; a rank waits only for its own transfers, never for a whole round.
 *
 * An all-to-all starts with its buffer reflected about the rank, so that position rank + j holds the block
 * for rank - j. Moving that block j ranks down, always in position rank + j, leaves it where the result wants
 * it. */
#pragma once

#include "gradlab/member.h"

#ifdef __cplusplus
extern "C" {
#endif

/* All that a schedule depends on. */
typedef struct {
    int machines, root, ranks_per_node;
    int pieces; /* 1 unless the algorithm is a pipeline */
    int blocks; /* the buffer is cut into this many equal blocks, the end padded */
    int cards;  /* of a node, which share its bandwidth equally */
} gradlab_shape;

typedef enum {
    GRADLAB_SEND,
    GRADLAB_STORE,   /* receive in place of the own blocks */
    GRADLAB_PREPEND, /* receive, and combine as the left operand */
    GRADLAB_APPEND,  /* receive, and combine as the right operand */
} gradlab_move_kind;

typedef struct {
    gradlab_move_kind kind;
    int peer;
    int first, span; /* `span` blocks from block `first`, wrapping round the end of the buffer */
    /* If not 0, only the first `width` of every `stride` of those blocks. */
    int stride, width;
    int further_peers; /* the same move again with this many ranks beyond `peer`, going away from the rank */
    int shift;         /* added to `first` for each further peer */
} gradlab_move;

enum { GRADLAB_MOST_MOVES = 8 };

/* What one rank does in one round. Several transfers between two ranks pair up in their order. */
typedef struct {
    gradlab_move moves[GRADLAB_MOST_MOVES];
    int count;
    /* Optional, for speed: at least this many rounds on each side have the same peers and sizes. */
    int same_before, same_after;
} gradlab_step;

/* A move past the most that a step holds is only counted, and the schedule is then refused. */
static inline gradlab_move *gradlab_add_move(gradlab_step *step, gradlab_move_kind kind, int peer, int first,
                                             int span)
{
    const gradlab_move added = {kind, peer, first, span, 0, 0, 0, 0};
    int place = step->count++;
    gradlab_move *move = &step->moves[place < GRADLAB_MOST_MOVES ? place : 0];
    *move = added;
    return move;
}

/* With P machines, latency L, bandwidth B, size M and reduce rate R, a collective takes a L + b M/B + c M/R.
 * In the texts, q = ceil(log2 P), f = (P-1)/P and k is the number of pieces. */
typedef struct {
    const char *text;                      /* without the additions, as in "q (L + M/B)" */
    double latencies, vectors, additions;  /* a, b and c */
    double inner_latencies, inner_vectors; /* a and b on the links inside a node */
    bool is_bound;                         /* the time is at most this, rather than exactly this */
    /* The part of those terms in which inner and outer transfers run together, so only the slower counts. */
    struct {
        double latencies, vectors, inner_latencies, inner_vectors;
    } overlap;
    struct {
        char letter;
        int value;
    } symbols[3];      /* those of the text that are the algorithm's own */
    bool counts_cards; /* it allows for the several ranks of a node that use the network */
} gradlab_cost;

typedef struct {
    gradlab_member about;     /* with no flags */
    const char *idea;         /* a paragraph for `gradlab explain` */
    const char *assumptions;  /* optional: those of the formula, beyond the ideal network */
    bool needs_commutativity; /* it combines operands out of the order of their ranks */
    bool uses_nodes;          /* with one rank per node it is another algorithm of its operation */
    bool all_at_once;         /* every pair of ranks has a transfer under way together */
    int most_machines;        /* 0 for no limit of its own */
    /* Only for a pipeline: how many rounds it takes beyond one for each piece. */
    int (*fill_rounds)(const gradlab_shape *shape);
    /* Only where a vector is cut: into how many blocks. */
    int (*blocks)(const gradlab_shape *shape);
    int (*rounds)(const gradlab_shape *shape); /* called only for two machines or more */
    /* Adds to an empty step. */
    void (*schedule)(const gradlab_shape *shape, int rank, int round, gradlab_step *step);
    gradlab_cost (*cost)(const gradlab_shape *shape);
} gradlab_algorithm;

#ifdef __cplusplus
}
#endif
