#include "collectives/algorithm.h"

static void schedule(const collective_shape *shape, int rank, int round, collective_step *step)
{
    gradlab_add_move(step, GRADLAB_SEND, wrap(rank + (1 << round), shape->machines), 0, 0);
    gradlab_add_move(step, GRADLAB_STORE, wrap(rank - (1 << round), shape->machines), 0, 0);
}

static collective_cost cost(const collective_shape *shape)
{
    return (collective_cost){"q L", .latencies = ceil_log2(shape->machines)};
}

const collective_algorithm barrier_dissemination = {
    .about = {"dissemination", "signals jump doubling distances round a circle"},
    .idea = "Every machine signals the one 1, 2, 4 and more ranks after it on a circle, and waits for the "
            "signal meant for it. Each round doubles the machines that it has heard from, directly or not.",
    .assumptions = "A signal has no bytes.",
    .rounds = one_a_doubling,
    .schedule = schedule,
    .cost = cost,
};
