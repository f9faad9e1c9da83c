/* The helpers that algorithms and their users are written with; see gradlab/collective.h. */
#pragma once

#include "collectives/cost.h"

typedef gradlab_move_kind move_kind;
typedef gradlab_move collective_move;
typedef gradlab_step collective_step;

/* Algorithms that others are built from. */
extern const collective_algorithm reduce_flat, reduce_tree, reduce_chain, gather_flat, gather_tree,
    scatter_tree, allgather_ring, reduce_scatter_ring, reduce_scatter_circulant, allreduce_circulant,
    alltoall_pairwise, allreduce_two_tree, reduce_scatter_direct, reduce_scatter_rails;

/* The `direct` algorithms have a transfer under way for every pair of ranks. No formula charges for handling
 * so many messages, which flatters them; so they stand apart. */
enum { DIRECT_MOST_MACHINES = 1024 };
#define DIRECT_ASSUMPTIONS                                                                                   \
    "The transfers share each link without loss, and a message costs nothing to send or receive beyond its " \
    "bytes."

/* Whether a choice that names no algorithm need consider this one. */
static inline bool algorithm_competes(const collective_algorithm *self, const collective_request *request)
{
    return !self->about.stands_apart && (!self->most_machines || request->machines <= self->most_machines) &&
           (!self->uses_nodes || request->ranks_per_node > 1);
}

/* Adds a transfer of one block with every other rank. That with rank `peer` is block `origin` + `slope` x
 * `peer`, modulo the machines. A receive that combines keeps the operands in order. */
void step_add_all_peers(collective_step *step, move_kind kind, int rank, int machines, int origin, int slope);

void collective_step_of(const collective_plan *plan, int rank, int round, collective_step *step);

/* How many rounds from this one on are alike for every rank; at least 1. */
int collective_like_rounds(const collective_plan *plan, int round);

/* Round `round` of `inward` run backwards, with each transfer reversed and nothing combined. This turns a
 * reduce into a broadcast, a gather into a scatter and a reduce-scatter into an allgather. */
void schedule_backwards(const collective_algorithm *inward, const collective_shape *shape, int rank,
                        int round, collective_step *step);
collective_cost cost_backwards(const collective_algorithm *inward, const collective_shape *shape);

/* `inward` and then `inward` backwards, which makes an allreduce; and the cost of the two. */
void schedule_there_and_back(const collective_algorithm *inward, const collective_shape *shape, int rank,
                             int round, collective_step *step);
collective_cost cost_there_and_back(const collective_algorithm *inward, const collective_shape *shape,
                                    const char *text);

/* Runs an allreduce written for a power of two on any number of machines. In an extra first round the surplus
 * ranks hand their vectors to a neighbour, and in an extra last one they get the result. */
void schedule_folded(const collective_algorithm *core, const collective_shape *shape, int rank, int round,
                     collective_step *step);
int rounds_folded(const collective_algorithm *core, const collective_shape *shape);

/* The piece that a link carries in this round if it carries piece 0 in round `start`, or -1. Narrows the
 * step's run of like rounds to those in which the link is as busy as now. */
int pipeline_piece(const collective_shape *shape, int start, int round, collective_step *step);

/* Common values of a descriptor's `rounds` and `blocks`. */
int one_round(const collective_shape *shape);
int one_a_peer(const collective_shape *shape);
int one_a_doubling(const collective_shape *shape);
int one_a_machine(const collective_shape *shape);
int one_a_piece(const collective_shape *shape);

/* Says that rounds `first` to `last`, among them this one, are alike. */
static inline void step_same(collective_step *step, int round, int first, int last)
{
    step->same_before = round - first;
    step->same_after = last - round;
}

/* The receive that keeps the operands in rank order. */
static inline move_kind combine_from(int peer, int rank)
{
    return peer < rank ? GRADLAB_PREPEND : GRADLAB_APPEND;
}

static inline bool move_combines(const collective_move *move)
{
    return move->kind == GRADLAB_PREPEND || move->kind == GRADLAB_APPEND;
}

/* The move's nth peer, from 0 to `further_peers`. */
static inline int move_peer(const collective_move *move, int rank, int nth)
{
    return move->peer < rank ? move->peer - nth : move->peer + nth;
}

/* How many numbers below `limit` are among the first `width` of every `stride`. */
static inline int count_strided(int limit, int stride, int width)
{
    return limit / stride * width + MIN(limit % stride, width);
}

static inline int move_blocks(const collective_move *move)
{
    return move->stride ? count_strided(move->span, move->stride, move->width) : move->span;
}

static inline void move_stride(collective_move *move, int stride, int width)
{
    move->stride = width < stride ? stride : 0;
    move->width = width;
}

/* What the rank is charged for combining all that it receives in the step. */
static inline double step_flops(const collective_plan *plan, const collective_step *step)
{
    double flops = 0;
    for (const collective_move *move = step->moves; move < step->moves + step->count; move++)
        if (move_combines(move))
            flops += (move->further_peers + 1.0) * move_blocks(move) * plan->flops_per_block;
    return flops;
}

/* `position` modulo `size`, for a position less than one turn outside. */
static inline int wrap(int position, int size)
{
    if (position < 0)
        return position + size;
    return position < size ? position : position - size;
}

/* The first block of the move with its nth peer. */
static inline int move_first(const collective_move *move, int nth, int blocks)
{
    return wrap(move->first + nth * move->shift, blocks);
}

static inline int floor_log2(int number)
{
    return 31 - __builtin_clz(number);
}

static inline int ceil_log2(int number)
{
    return number > 1 ? floor_log2(number - 1) + 1 : 0;
}

static inline bool is_power_of_two(int number)
{
    return (number & (number - 1)) == 0;
}

/* f in the formulas. */
static inline double others_share(int machines)
{
    return (machines - 1.0) / machines;
}
