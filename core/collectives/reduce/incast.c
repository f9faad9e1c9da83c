#include "collectives/algorithm.h"

static void schedule(const collective_shape *shape, int rank, G_GNUC_UNUSED int round, collective_step *step)
{
    int root = shape->root, above = shape->machines - 1 - root;
    if (rank != root) {
        gradlab_add_move(step, GRADLAB_SEND, root, 0, shape->blocks);
        return;
    }
    if (root > 0)
        gradlab_add_move(step, GRADLAB_PREPEND, root - 1, 0, shape->blocks)->further_peers = root - 1;
    if (above > 0)
        gradlab_add_move(step, GRADLAB_APPEND, root + 1, 0, shape->blocks)->further_peers = above - 1;
}

static collective_cost cost(const collective_shape *shape)
{
    double senders = shape->machines - 1;
    return (collective_cost){"L + (P-1) M/B", .latencies = 1, .vectors = senders, .additions = senders};
}

const collective_algorithm reduce_incast = {
    .about = {"incast", "all send to the root at once"},
    .idea = "Every machine sends its whole vector to the root at the same moment. The latencies overlap, but "
            "the root's link must still carry every byte.",
    .assumptions =
        "The senders share the root's link without loss, and the root has room for all of their vectors.",
    .rounds = one_round,
    .schedule = schedule,
    .cost = cost,
};
