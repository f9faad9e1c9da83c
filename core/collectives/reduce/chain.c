#include "collectives/algorithm.h"

static int fill_rounds(const collective_shape *shape)
{
    return shape->machines - 2;
}

static int rounds(const collective_shape *shape)
{
    return fill_rounds(shape) + shape->pieces;
}

static void schedule(const collective_shape *shape, int rank, int round, collective_step *step)
{
    int machines = shape->machines, upstream = machines - 1 - wrap(rank - shape->root, machines);
    step_same(step, round, 0, rounds(shape) - 1);
    int sent = rank == shape->root ? -1 : pipeline_piece(shape, upstream, round, step);
    int received = upstream == 0 ? -1 : pipeline_piece(shape, upstream - 1, round, step);
    if (sent >= 0)
        gradlab_add_move(step, GRADLAB_SEND, wrap(rank - 1, machines), sent, 1);
    if (received >= 0)
        gradlab_add_move(step, GRADLAB_APPEND, wrap(rank + 1, machines), received, 1);
}

static collective_cost cost(const collective_shape *shape)
{
    double steps = rounds(shape), vectors = steps / shape->pieces;
    return (collective_cost){"(P-2+k)(L + M/(kB))", .latencies = steps, .vectors = vectors,
                             .additions = vectors};
}

const collective_algorithm reduce_chain = {
    .about = {"chain", "pieces flow down a line of machines"},
    .idea = "The machines form a line that ends at the root, and the vector is cut into k pieces. Each "
            "machine adds to one piece and passes it on while the next arrives, so that once the line is "
            "full every link is busy.",
    .assumptions = "A machine sends and receives at once, and pays the latency for each piece.",
    .needs_commutativity = true,
    .fill_rounds = fill_rounds,
    .blocks = one_a_piece,
    .rounds = rounds,
    .schedule = schedule,
    .cost = cost,
};
