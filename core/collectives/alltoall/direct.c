#include "collectives/algorithm.h"

static void schedule(const collective_shape *shape, int rank, G_GNUC_UNUSED int round, collective_step *step)
{
    step_add_all_peers(step, GRADLAB_SEND, rank, shape->machines, 2 * rank, -1);
    step_add_all_peers(step, GRADLAB_STORE, rank, shape->machines, 0, 1);
}

static collective_cost cost(const collective_shape *shape)
{
    return (collective_cost){"L + (P-1) M/B", .latencies = 1, .vectors = shape->machines - 1};
}

const collective_algorithm alltoall_direct = {
    .about = {"direct", "all send to all at once", .stands_apart = true},
    .idea = "Every machine sends all of its blocks at the same moment, each straight to its owner. It moves "
            "the same bytes as the pairwise exchange, and the latencies overlap.",
    .assumptions = DIRECT_ASSUMPTIONS,
    .all_at_once = true,
    .most_machines = DIRECT_MOST_MACHINES,
    .rounds = one_round,
    .schedule = schedule,
    .cost = cost,
};
