#include "collectives/algorithm.h"

/* Nearest partners first, which keeps the operands in order. Each bit of the rank picks the half to keep. */
static void halve(const collective_shape *shape, int rank, int round, collective_step *step)
{
    int kept = 0, span = shape->blocks;
    for (int level = 0; level <= round; level++) {
        span /= 2;
        kept += (rank >> level & 1) * span;
    }
    int peer = rank ^ 1 << round;
    gradlab_add_move(step, GRADLAB_SEND, peer, kept ^ span, span);
    gradlab_add_move(step, combine_from(peer, rank), peer, kept, span);
}

static const collective_algorithm halving = {.rounds = one_a_doubling, .schedule = halve};

static int core_rounds(const collective_shape *shape)
{
    return 2 * halving.rounds(shape);
}

static void halve_and_double(const collective_shape *shape, int rank, int round, collective_step *step)
{
    schedule_there_and_back(&halving, shape, rank, round, step);
}

static const collective_algorithm core = {.rounds = core_rounds, .schedule = halve_and_double};

static int blocks(const collective_shape *shape)
{
    return 1 << floor_log2(shape->machines);
}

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
    bool folded = !is_power_of_two(shape->machines);
    double one_way = others_share(blocks(shape)) + folded;
    return (collective_cost){folded ? "2q L + (4 - 4/2^q) M/B" : "2q L + 2f M/B", .latencies = rounds(shape),
                             .vectors = 2 * one_way, .additions = one_way};
}

const collective_algorithm allreduce_rabenseifner = {
    .about = {"rabenseifner", "recursive halving, then recursive doubling"},
    .idea = "Partners swap halves of what they still hold and add, until each machine has the sum of one "
            "block, and the same steps backwards share the sums. At a power of two it moves as few bytes as "
            "the ring, but otherwise the surplus machines first hand over their whole vectors.",
    .assumptions = "A machine sends and receives at once.",
    .blocks = blocks,
    .rounds = rounds,
    .schedule = schedule,
    .cost = cost,
};
