#include "collectives/algorithm.h"

static void schedule(const collective_shape *shape, int rank, int round, collective_step *step)
{
    schedule_backwards(&reduce_scatter_direct, shape, rank, round, step);
}

static collective_cost cost(const collective_shape *shape)
{
    return (collective_cost){"L + (P-1) M/B", .latencies = 1, .vectors = shape->machines - 1};
}

const collective_algorithm allgather_direct = {
    .about = {"direct", "all send to all at once", .stands_apart = true},
    .idea = "Every machine sends its block to every other at the same moment. It moves as few bytes as the "
            "ring and pays one latency, but handles a message for every peer.",
    .assumptions = DIRECT_ASSUMPTIONS,
    .all_at_once = true,
    .most_machines = DIRECT_MOST_MACHINES,
    .rounds = one_round,
    .schedule = schedule,
    .cost = cost,
};
