#include "collectives/algorithm.h"

/* The nearest ranks go first, so that the root always holds the result of a run of consecutive ranks. */
static void schedule(const collective_shape *shape, int rank, int round, collective_step *step)
{
    int root = shape->root;
    if (rank == root) {
        int sender = round < root ? root - 1 - round : round + 1;
        gradlab_add_move(step, combine_from(sender, root), sender, 0, shape->blocks);
        return;
    }
    int turn = rank < root ? root - 1 - rank : rank - 1;
    if (round < turn)
        step_same(step, round, 0, turn - 1);
    else if (round > turn)
        step_same(step, round, turn + 1, shape->machines - 2);
    else
        gradlab_add_move(step, GRADLAB_SEND, root, 0, shape->blocks);
}

static collective_cost cost(const collective_shape *shape)
{
    double senders = shape->machines - 1;
    return (collective_cost){"(P-1)(L + M/B)", .latencies = senders, .vectors = senders,
                             .additions = senders};
}

const collective_algorithm reduce_flat = {
    .about = {"flat", "senders take turns at the root"},
    .idea = "Every machine sends its whole vector straight to the root, one after another. The root's link "
            "is the bottleneck, and each sender pays the latency again.",
    .assumptions = "A sender starts only when the one before it has finished.",
    .rounds = one_a_peer,
    .schedule = schedule,
    .cost = cost,
};
