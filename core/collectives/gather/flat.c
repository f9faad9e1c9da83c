#include "collectives/algorithm.h"

static void schedule(const collective_shape *shape, int rank, int round, collective_step *step)
{
    reduce_flat.schedule(shape, rank, round, step);
    if (step->count == 0)
        return;
    int peer = step->moves[0].peer;
    step->count = 0;
    if (rank == shape->root)
        gradlab_add_move(step, GRADLAB_STORE, peer, peer, 1);
    else
        gradlab_add_move(step, GRADLAB_SEND, peer, rank, 1);
}

static collective_cost cost(const collective_shape *shape)
{
    return (collective_cost){"(P-1)(L + M/B)", .latencies = shape->machines - 1,
                             .vectors = shape->machines - 1};
}

const collective_algorithm gather_flat = {
    .about = {"flat", "senders take turns at the root"},
    .idea = "Every machine sends its block straight to the root, one after another. No block travels twice, "
            "but each sender pays the latency again.",
    .assumptions = "A sender starts only when the one before it has finished.",
    .rounds = one_a_peer,
    .schedule = schedule,
    .cost = cost,
};
