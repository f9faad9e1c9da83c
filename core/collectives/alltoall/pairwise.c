#include "collectives/algorithm.h"

static void schedule(const collective_shape *shape, int rank, int round, collective_step *step)
{
    int from = wrap(rank + round + 1, shape->machines);
    gradlab_add_move(step, GRADLAB_SEND, wrap(rank - round - 1, shape->machines), from, 1);
    gradlab_add_move(step, GRADLAB_STORE, from, from, 1);
}

static collective_cost cost(const collective_shape *shape)
{
    return (collective_cost){"(P-1)(L + M/B)", .latencies = shape->machines - 1,
                             .vectors = shape->machines - 1};
}

const collective_algorithm alltoall_pairwise = {
    .about = {"pairwise", "each block goes straight to its owner"},
    .idea = "In round i every machine sends one block to the machine i ranks before it and receives one from "
            "the machine i ranks after. No block travels twice and no link is shared, but there is a round "
            "for each peer.",
    .assumptions = "A machine sends to one peer and receives from another at once.",
    .rounds = one_a_peer,
    .schedule = schedule,
    .cost = cost,
};
