#include "collectives/algorithm.h"

/* Who has the partial result of the rank's aligned group of 2^level. Grouping by true rank, not by distance
 * from the root, keeps the operands in order for any root. */
static int holder(int rank, int level, int root)
{
    return rank >> level == root >> level ? root : rank >> level << level;
}

static void schedule(const collective_shape *shape, int rank, int round, collective_step *step)
{
    int other_group = (rank >> round ^ 1) << round;
    if (other_group >= shape->machines || rank != holder(rank, round, shape->root))
        return;
    int peer = holder(other_group, round, shape->root);
    bool stays = rank == holder(rank, round + 1, shape->root);
    gradlab_add_move(step, stays ? combine_from(peer, rank) : GRADLAB_SEND, peer, 0, shape->blocks);
}

static collective_cost cost(const collective_shape *shape)
{
    double q = ceil_log2(shape->machines);
    return (collective_cost){"q (L + M/B)", .latencies = q, .vectors = q, .additions = q};
}

const collective_algorithm reduce_tree = {
    .about = {"tree", "pairs merge, halving the machines each round (BitTorrent aggregate)"},
    .idea = "Machines pair up, and one of each pair sends its vector to the other, which adds it to its own. "
            "Each round halves the machines that hold a partial result, and all pairs use their own links at "
            "once.",
    .assumptions = "Disjoint pairs do not slow each other.",
    .rounds = one_a_doubling,
    .schedule = schedule,
    .cost = cost,
};
