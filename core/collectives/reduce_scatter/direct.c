#include "collectives/algorithm.h"

static void schedule(const collective_shape *shape, int rank, G_GNUC_UNUSED int round, collective_step *step)
{
    step_add_all_peers(step, GRADLAB_SEND, rank, shape->machines, 0, 1);
    step_add_all_peers(step, GRADLAB_APPEND, rank, shape->machines, rank, 0);
}

static collective_cost cost(const collective_shape *shape)
{
    double f = others_share(shape->machines);
    return (collective_cost){"L + f M/B", .latencies = 1, .vectors = f, .additions = f};
}

const collective_algorithm reduce_scatter_direct = {
    .about = {"direct", "all send to all at once", .stands_apart = true},
    .idea = "Every machine sends each block straight to its owner, all at the same moment, and adds up what "
            "it receives. It moves as few bytes as the ring and pays one latency, but handles a message for "
            "every peer.",
    .assumptions = DIRECT_ASSUMPTIONS,
    .all_at_once = true,
    .most_machines = DIRECT_MOST_MACHINES,
    .blocks = one_a_machine,
    .rounds = one_round,
    .schedule = schedule,
    .cost = cost,
};
