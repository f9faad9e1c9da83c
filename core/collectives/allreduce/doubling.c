#include "collectives/algorithm.h"

static void swap(const collective_shape *shape, int rank, int round, collective_step *step)
{
    int peer = rank ^ 1 << round;
    gradlab_add_move(step, GRADLAB_SEND, peer, 0, shape->blocks);
    gradlab_add_move(step, combine_from(peer, rank), peer, 0, shape->blocks);
}

static const collective_algorithm core = {.rounds = one_a_doubling, .schedule = swap};

static int rounds(const collective_shape *shape)
{
    return rounds_folded(&core, shape);
}

static void schedule(const collective_shape *shape, int rank, int round, collective_step *step)
{
    schedule_folded(&core, shape, rank, round, step);
}

static collective_cost cost(const collective_shape *shape)
{
    double steps = rounds(shape);
    return (collective_cost){is_power_of_two(shape->machines) ? "q (L + M/B)" : "(q+1)(L + M/B)",
                             .latencies = steps, .vectors = steps, .additions = ceil_log2(shape->machines)};
}

const collective_algorithm allreduce_doubling = {
    .about = {"doubling", "partners swap whole vectors at doubling distances"},
    .idea =
        "Each machine swaps its whole vector with a partner 1, 2, 4 and more ranks away, and both add. It "
        "takes the fewest rounds possible at a power of two, and two more than the power below otherwise.",
    .assumptions = "A machine sends and receives at once.",
    .rounds = rounds,
    .schedule = schedule,
    .cost = cost,
};
