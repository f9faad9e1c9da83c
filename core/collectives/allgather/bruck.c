#include "collectives/algorithm.h"

static void schedule(const collective_shape *shape, int rank, int round, collective_step *step)
{
    int machines = shape->machines, distance = 1 << round, span = MIN(distance, machines - distance);
    int from = wrap(rank + distance, machines);
    gradlab_add_move(step, GRADLAB_SEND, wrap(rank - distance, machines), rank, span);
    gradlab_add_move(step, GRADLAB_STORE, from, from, span);
}

static collective_cost cost(const collective_shape *shape)
{
    return (collective_cost){"q L + (P-1) M/B", .latencies = ceil_log2(shape->machines),
                             .vectors = shape->machines - 1};
}

const collective_algorithm allgather_bruck = {
    .about = {"bruck", "each machine doubles the blocks it has each round"},
    .idea = "Every machine sends all the blocks it has to one 1, 2, 4 and more ranks before it. It moves the "
            "same bytes as the ring in a logarithmic number of rounds, whatever the machine count.",
    .assumptions = "A machine sends to one peer and receives from another at once.",
    .rounds = one_a_doubling,
    .schedule = schedule,
    .cost = cost,
};
