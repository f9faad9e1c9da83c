#include "collectives/algorithm.h"

static void schedule(const collective_shape *shape, int rank, int round, collective_step *step)
{
    int distance = 1 << round;
    if (rank + distance < shape->machines)
        gradlab_add_move(step, GRADLAB_SEND, rank + distance, 0, shape->blocks);
    if (rank >= distance)
        gradlab_add_move(step, GRADLAB_PREPEND, rank - distance, 0, shape->blocks);
}

static collective_cost cost(const collective_shape *shape)
{
    double q = ceil_log2(shape->machines);
    return (collective_cost){"q (L + M/B)", .latencies = q, .vectors = q, .additions = q};
}

const collective_algorithm scan_doubling = {
    .about = {"doubling", "partial sums jump doubling distances"},
    .idea = "Every machine sends its partial sum to the one 1, 2, 4 and more ranks after it, which adds it "
            "on the left. Each round doubles the run of ranks that a partial sum covers.",
    .assumptions = "A machine sends to one peer and receives from another at once.",
    .rounds = one_a_doubling,
    .schedule = schedule,
    .cost = cost,
};
