#include "collectives/algorithm.h"

static void schedule(const collective_shape *shape, int rank, int round, collective_step *step)
{
    int hop = 1 << round, machines = shape->machines;
    int first = wrap(rank + hop, machines);
    move_stride(gradlab_add_move(step, GRADLAB_SEND, wrap(rank - hop, machines), first, machines - hop),
                2 * hop, hop);
    move_stride(gradlab_add_move(step, GRADLAB_STORE, first, first, machines - hop), 2 * hop, hop);
}

static collective_cost cost(const collective_shape *shape)
{
    collective_cost total = {"q L + h M/B", .latencies = ceil_log2(shape->machines)};
    for (int hop = 1; hop < shape->machines; hop *= 2)
        total.vectors += count_strided(shape->machines - hop, 2 * hop, hop);
    return total;
}

const collective_algorithm alltoall_bruck = {
    .about = {"bruck", "blocks hop by powers of two"},
    .idea = "A block that must travel j ranks makes one hop for each 1 in j's binary digits, and all blocks "
            "making the same hop share a message. It takes a logarithmic number of rounds, but each carries "
            "about half of all blocks.",
    .assumptions = "Packing blocks into a message is free, and h counts the 1s in the binary digits of 0 to "
                   "P-1, which is qP/2 at a power of two.",
    .rounds = one_a_doubling,
    .schedule = schedule,
    .cost = cost,
};
