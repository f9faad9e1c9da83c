#include "collectives/algorithm.h"

/* After Träff (2024). Blocks count from the rank's own, and it holds ceil(P / 2^round) of them. */
static void schedule(const collective_shape *shape, int rank, int round, collective_step *step)
{
    int machines = shape->machines, held = ((machines - 1) >> round) + 1, kept = (held + 1) / 2;
    int to = wrap(rank + kept, machines);
    gradlab_add_move(step, GRADLAB_SEND, to, to, held - kept);
    gradlab_add_move(step, GRADLAB_PREPEND, wrap(rank - kept, machines), rank, held - kept);
}

static collective_cost cost(const collective_shape *shape)
{
    double f = others_share(shape->machines);
    return (collective_cost){"q L + f M/B", .latencies = ceil_log2(shape->machines), .vectors = f,
                             .additions = f};
}

const collective_algorithm reduce_scatter_circulant = {
    .about = {"circulant", "ring's bytes in logarithmic rounds, for any machine count"},
    .idea = "Each machine passes the far half of the blocks that it still holds to the machine that owns the "
            "first of them, and adds what it receives to the near half. It moves as few bytes as the ring in "
            "a logarithmic number of rounds, whatever the machine count.",
    .assumptions = "A machine sends to one peer and receives from another at once.",
    .needs_commutativity = true,
    .blocks = one_a_machine,
    .rounds = one_a_doubling,
    .schedule = schedule,
    .cost = cost,
};
