#include "collectives/nodes.h"

enum { MOST_CHANNELS = 32 };

/* One for each card. Where equal groups of ranks share the cards, one for each rank takes the same time and
 * keeps all ranks in step, so that one simulated round stands for all. */
static int channels(const collective_shape *shape)
{
    int rails = whole_rails(shape);
    if (node_count(shape) == 1)
        return 1;
    bool one_per_rank = nodes_are_equal(shape) && rails % shape->cards == 0 && rails <= MOST_CHANNELS;
    return one_per_rank ? rails : MIN(MIN(rails, shape->cards), MOST_CHANNELS);
}

/* Ring j enters a node at place j + 1, goes round it, and leaves from place j. Each row of the buffer has a
 * block for each ring, and ring j numbers its rows from j + 1. So all rings below a rank's place are at one
 * row, and all the others at another, and each group travels as one message. */
static void add_transfers(const collective_shape *shape, int sender, int round, move_kind kind, bool leaving,
                          collective_step *step)
{
    int machines = shape->machines, rings = channels(shape), node = sender / shape->ranks_per_node;
    int ranks = node_ranks(shape, node), place = sender % shape->ranks_per_node;
    int low_row = wrap(sender - 1 - round, machines), high_row = wrap(low_row + ranks, machines);
    if (leaving) {
        int next = wrap(node + 1, node_count(shape));
        int receiver = next * shape->ranks_per_node + wrap(place + 1, node_ranks(shape, next));
        if (place < rings)
            gradlab_add_move(step, kind, kind == GRADLAB_SEND ? receiver : sender, high_row * rings + place,
                             1);
        return;
    }
    int peer = kind == GRADLAB_SEND ? sender - place + wrap(place + 1, ranks) : sender;
    if (place > 0)
        gradlab_add_move(step, kind, peer, low_row * rings, MIN(place, rings));
    if (place + 1 < rings)
        gradlab_add_move(step, kind, peer, high_row * rings + place + 1, rings - place - 1);
}

static void pass_on(const collective_shape *shape, int rank, int round, collective_step *step)
{
    int node = rank / shape->ranks_per_node, place = rank % shape->ranks_per_node;
    int before = wrap(place - 1, node_ranks(shape, node));
    add_transfers(shape, rank, round, GRADLAB_SEND, false, step);
    add_transfers(shape, rank, round, GRADLAB_SEND, true, step);
    add_transfers(shape, rank - place + before, round, GRADLAB_PREPEND, false, step);
    if (before < channels(shape))
        add_transfers(shape, wrap(node - 1, node_count(shape)) * shape->ranks_per_node + before, round,
                      GRADLAB_PREPEND, true, step);
    step_same(step, round, 0, shape->machines - 2);
}

static const collective_algorithm summing = {.rounds = one_a_peer, .schedule = pass_on};

static int blocks(const collective_shape *shape)
{
    return shape->machines * channels(shape);
}

static int rounds(const collective_shape *shape)
{
    return 2 * summing.rounds(shape);
}

static void schedule(const collective_shape *shape, int rank, int round, collective_step *step)
{
    schedule_there_and_back(&summing, shape, rank, round, step);
}

static collective_cost cost(const collective_shape *shape)
{
    int rings = channels(shape), ranks = node_ranks(shape, 0);
    double steps = rounds(shape), ring_vectors = steps / blocks(shape);
    collective_cost total = {
        "2(P-1) max(L + sM/(cPB), L' + gM/(cPB'))", .additions = others_share(shape->machines),
        .is_bound = node_count(shape) > 1 && !(nodes_are_equal(shape) && rings == ranks),
        .counts_cards = true,
        .symbols = {{'c', rings}, {'s', rails_per_card(shape, rings)}, {'g', MIN(rings, ranks - 1)}}};
    if (node_count(shape) > 1) {
        total.overlap.latencies = total.latencies = steps;
        total.overlap.vectors = total.vectors = rails_per_card(shape, rings) * ring_vectors;
    }
    if (ranks > 1) {
        total.overlap.inner_latencies = total.inner_latencies = steps;
        total.overlap.inner_vectors = total.inner_vectors = MIN(rings, ranks - 1) * ring_vectors;
    }
    return total;
}

const collective_algorithm allreduce_channels = {
    .about = {"channels", "several rings at once, which leave a node by different cards"},
    .idea =
        "The vector is shared among c rings, called channels, that each visit all P ranks. Every ring "
        "leaves a node from a different rank, so all network cards work at once while the links inside "
        "the node do too. A long vector gets the node's whole bandwidth at any number of nodes, but there "
        "are two rounds for each rank.",
    .assumptions =
        "Links inside a node have L' and B'. A round lasts as long as its slowest transfer: s rings "
        "share the busiest card, and g the busiest link inside a node.",
    .needs_commutativity = true,
    .uses_nodes = true,
    .blocks = blocks,
    .rounds = rounds,
    .schedule = schedule,
    .cost = cost,
};
