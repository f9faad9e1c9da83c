#include "collectives/nodes.h"

/* One for each card that every node uses. */
static int channels(const collective_shape *shape)
{
    return node_count(shape) > 1 ? MIN(whole_rails(shape), shape->cards) : 1;
}

static int chain_rounds(const collective_shape *shape)
{
    return node_ranks(shape, 0) - 1;
}

static int fill_rounds(const collective_shape *shape)
{
    return chain_rounds(shape) + ceil_log2(node_count(shape)) - 1;
}

static int climb_rounds(const collective_shape *shape)
{
    return fill_rounds(shape) + shape->pieces;
}

/* A piece is two blocks, one for each tree. Neighbouring channels are one piece apart on a link inside a
 * node, so the buffer is skewed to let their pieces travel as one message. */
static int first_block(const collective_shape *shape, int channel, int piece)
{
    int row = wrap((piece - channel) % shape->pieces, shape->pieces);
    return 2 * (row * channels(shape) + channel);
}

/* Adds the pieces that a link carries for channels `low` to `high`. Channel j's start in round `start` - j.
 */
static void add_pieces(const collective_shape *shape, collective_move move, int low, int high, int start,
                       int round, collective_step *step)
{
    int count = 0;
    for (int channel = high; channel >= low; channel--) {
        int piece = pipeline_piece(shape, start - channel, round, step);
        if (piece >= 0) {
            move.first = first_block(shape, channel, piece);
            count++;
        }
    }
    if (count > 0)
        gradlab_add_move(step, move.kind, move.peer, move.first, 2 * count);
}

/* Channel j's chain starts at place j + 1, goes round the node and ends at place j. A shorter chain starts
 * later, so that all end together. */
static void add_chain_link(const collective_shape *shape, int rank, move_kind kind, int round,
                           collective_step *step)
{
    int ranks = node_ranks(shape, rank / shape->ranks_per_node), place = rank % shape->ranks_per_node;
    int other = wrap(place + (kind == GRADLAB_SEND ? 1 : -1), ranks),
        sender = kind == GRADLAB_SEND ? place : other;
    int start = chain_rounds(shape) + sender, last = channels(shape) - 1;
    collective_move move = {kind, rank - place + other};
    add_pieces(shape, move, 0, MIN(sender - 1, last), start - ranks, round, step);
    add_pieces(shape, move, sender + 1, last, start, round, step);
}

static void add_trees(const collective_shape *shape, int rank, int round, collective_step *step)
{
    int channel = rank % shape->ranks_per_node, delay = chain_rounds(shape);
    if (round < delay) {
        step->same_after = MIN(step->same_after, delay - 1 - round);
        return;
    }
    collective_shape heads = {.machines = node_count(shape), .pieces = shape->pieces};
    collective_step trees;
    trees.count = 0;
    allreduce_two_tree.schedule(&heads, rank / shape->ranks_per_node, round - delay, &trees);
    for (const collective_move *move = trees.moves; move < trees.moves + trees.count; move++)
        gradlab_add_move(
            step, move->kind, move->peer * shape->ranks_per_node + channel,
            first_block(shape, channel, move->first % shape->pieces) + move->first / shape->pieces, 1);
    step->same_before = MIN(step->same_before, trees.same_before);
    step->same_after = MIN(step->same_after, trees.same_after);
}

static void climb(const collective_shape *shape, int rank, int round, collective_step *step)
{
    step_same(step, round, 0, climb_rounds(shape) - 1);
    add_chain_link(shape, rank, GRADLAB_SEND, round, step);
    add_chain_link(shape, rank, GRADLAB_PREPEND, round, step);
    if (node_count(shape) > 1 && rank % shape->ranks_per_node < channels(shape))
        add_trees(shape, rank, round, step);
}

static const collective_algorithm climbing = {.rounds = climb_rounds, .schedule = climb};

static int blocks(const collective_shape *shape)
{
    return 2 * channels(shape) * shape->pieces;
}

static int rounds(const collective_shape *shape)
{
    return 2 * climb_rounds(shape);
}

static void schedule(const collective_shape *shape, int rank, int round, collective_step *step)
{
    schedule_there_and_back(&climbing, shape, rank, round, step);
}

static collective_cost cost(const collective_shape *shape)
{
    int nodes = node_count(shape), chain = chain_rounds(shape), later = shape->pieces - 1;
    double piece = 2.0 / blocks(shape), on_card = nodes > 2 ? piece : piece / 2;
    int sharing = MIN(MIN(channels(shape), chain), shape->pieces);
    double on_chain = sharing * piece;
    collective_cost total = {"2(n-1) t' + 2 ceil(log2 N) t + 2(k-1) max(t, t')", .is_bound = true,
                             .counts_cards = true, .symbols = {{'c', channels(shape)}, {'g', sharing}}};
    if (nodes > 1) {
        total.latencies = 2.0 * (ceil_log2(nodes) + later);
        total.vectors = total.latencies * on_card;
        total.overlap.latencies = 2.0 * later;
        total.overlap.vectors = 2.0 * later * on_card;
    }
    if (chain > 0) {
        total.inner_latencies = 2.0 * (chain + later);
        total.inner_vectors = total.inner_latencies * on_chain;
        total.overlap.inner_latencies = 2.0 * later;
        total.overlap.inner_vectors = 2.0 * later * on_chain;
    }
    total.additions = (total.vectors + total.inner_vectors) / 2;
    return total;
}

const collective_algorithm allreduce_double_tree = {
    .about = {"double-tree", "chains inside the nodes feed two trees across them, on every card"},
    .idea = "Each of a node's c network cards takes a share of the vector, in k pieces. A piece is summed "
            "along a chain of the node's ranks that ends at the card. Its halves then climb two binary trees "
            "of nodes, and the sums return the same way. Chains and trees work at once, latency grows with "
            "the logarithm of the nodes, and two nodes each send the vector only once.",
    .assumptions = "There are N nodes of n ranks. A round between nodes takes at most t = L + M/(ckB), with "
                   "half of the bytes on two nodes. One inside takes at most t' = L' + gM/(ckB'), where g = "
                   "min(c, n-1, k) chains share a link.",
    .needs_commutativity = true,
    .uses_nodes = true,
    .fill_rounds = fill_rounds,
    .blocks = blocks,
    .rounds = rounds,
    .schedule = schedule,
    .cost = cost,
};
