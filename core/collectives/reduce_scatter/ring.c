#include "collectives/algorithm.h"

static void schedule(const collective_shape *shape, int rank, int round, collective_step *step)
{
    int machines = shape->machines;
    gradlab_add_move(step, GRADLAB_SEND, wrap(rank + 1, machines), wrap(rank - 1 - round, machines), 1);
    gradlab_add_move(step, GRADLAB_PREPEND, wrap(rank - 1, machines), wrap(rank - 2 - round, machines), 1);
    step_same(step, round, 0, machines - 2);
}

static collective_cost cost(const collective_shape *shape)
{
    double f = others_share(shape->machines);
    return (collective_cost){"(P-1)(L + M/(PB))", .latencies = shape->machines - 1, .vectors = f,
                             .additions = f};
}

const collective_algorithm reduce_scatter_ring = {
    .about = {"ring", "partial sums go once round a ring"},
    .idea = "The vector is cut into P blocks, and each starts just after its owner and goes round a ring, "
            "every machine adding its part. Every link is always busy and carries the least possible, but "
            "there is a round for each peer.",
    .assumptions = "A machine sends and receives at once.",
    .needs_commutativity = true,
    .blocks = one_a_machine,
    .rounds = one_a_peer,
    .schedule = schedule,
    .cost = cost,
};
