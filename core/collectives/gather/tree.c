#include "collectives/algorithm.h"

/* Ranks count from the root, so that the root's own messages are the longest path. */
static void schedule(const collective_shape *shape, int rank, int round, collective_step *step)
{
    int machines = shape->machines, self = wrap(rank - shape->root, machines);
    int distance = 1 << round, sender = self | distance;
    if (self % distance || sender >= machines)
        return;
    gradlab_add_move(step, self == sender ? GRADLAB_SEND : GRADLAB_STORE,
                     wrap((self ^ distance) + shape->root, machines), wrap(sender + shape->root, machines),
                     MIN(distance, machines - sender));
}

static collective_cost cost(const collective_shape *shape)
{
    return (collective_cost){"q L + (P-1) M/B", .latencies = ceil_log2(shape->machines),
                             .vectors = shape->machines - 1};
}

const collective_algorithm gather_tree = {
    .about = {"tree", "pairs merge ever longer runs of blocks"},
    .idea = "Machines pair up, and one of each pair sends all the blocks it has collected to the other. The "
            "root receives the same bytes as in the flat pattern, in a logarithmic number of messages.",
    .assumptions = "Disjoint pairs do not slow each other.",
    .rounds = one_a_doubling,
    .schedule = schedule,
    .cost = cost,
};
