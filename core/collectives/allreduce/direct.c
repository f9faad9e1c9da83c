#include "collectives/algorithm.h"

static int rounds(const collective_shape *shape)
{
    return 2 * reduce_scatter_direct.rounds(shape);
}

static void schedule(const collective_shape *shape, int rank, int round, collective_step *step)
{
    schedule_there_and_back(&reduce_scatter_direct, shape, rank, round, step);
}

static collective_cost cost(const collective_shape *shape)
{
    return cost_there_and_back(&reduce_scatter_direct, shape, "2L + 2f M/B");
}

const collective_algorithm allreduce_direct = {
    .about = {"direct", "all send to all at once", .stands_apart = true},
    .idea = "Every machine owns one of P blocks. All send each block to its owner at the same moment, and "
            "each owner sends its sum to all. It pays only two latencies, which suits distant sites, but a "
            "machine handles a message for every peer.",
    .assumptions = DIRECT_ASSUMPTIONS,
    .all_at_once = true,
    .most_machines = DIRECT_MOST_MACHINES,
    .blocks = one_a_machine,
    .rounds = rounds,
    .schedule = schedule,
    .cost = cost,
};
