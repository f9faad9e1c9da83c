#include "collectives/algorithm.h"

/* Ranks count from the root. The largest hypercube that fits has d dimensions, and round j uses dimension
 * j mod d. Where P is no power of two, some corners are a pair of ranks that act as one: the one that holds
 * the piece to pass on sends, while its twin receives for both and hands over what it received the round
 * before. One more round then evens out each pair. */
typedef struct {
    int machines, dimensions, round;
} cube;

/* How many rounds from now until the corner next uses a dimension in which its coordinate is 1. */
static int rounds_to_next_one(cube at, int corner)
{
    uint64_t twice = (uint64_t)corner << at.dimensions | (uint64_t)corner;
    return corner ? 1 + __builtin_ctzll(twice >> (at.round % at.dimensions + 1)) : at.dimensions;
}

/* Piece j leaves the root in round j. For d rounds it doubles among corners whose coordinate is 1 in that
 * round's dimension, and in the next they all send it across. */
static int piece_sent(cube at, int corner)
{
    bool crossing = corner >> at.round % at.dimensions & 1;
    return at.round - at.dimensions + (crossing ? 0 : rounds_to_next_one(at, corner));
}

/* Twins swap roles after each round in which their coordinate is 1, since that brings the next piece to pass
 * on. */
static int rank_at(cube at, int corner, bool sender)
{
    int twin = corner + (1 << at.dimensions) - 1;
    if (corner == 0 || twin >= at.machines)
        return corner;
    int swaps = at.round / at.dimensions % 2 * __builtin_popcount(corner) +
                __builtin_popcount(corner & ((1 << at.round % at.dimensions) - 1));
    return swaps % 2 == sender ? twin : corner;
}

/* The root repeats the last piece while the pipeline drains. */
static void add(const collective_shape *shape, collective_step *step, move_kind kind, int peer, int piece)
{
    if (piece >= 0)
        gradlab_add_move(step, kind, wrap(peer + shape->root, shape->machines), MIN(piece, shape->pieces - 1),
                         1);
}

static int fill_rounds(const collective_shape *shape)
{
    return ceil_log2(shape->machines) - 1;
}

static int rounds(const collective_shape *shape)
{
    return fill_rounds(shape) + shape->pieces;
}

static void schedule(const collective_shape *shape, int rank, int round, collective_step *step)
{
    cube at = {shape->machines, floor_log2(shape->machines), round};
    int self = wrap(rank - shape->root, shape->machines), corners = 1 << at.dimensions;
    int corner = self < corners ? self : self - corners + 1, across = corner ^ 1 << round % at.dimensions;
    int sender = rank_at(at, corner, true), receiver = rank_at(at, corner, false);
    bool evening_out = round == shape->pieces + at.dimensions - 1;

    if (!evening_out && self == sender && across != 0)
        add(shape, step, GRADLAB_SEND, rank_at(at, across, false), piece_sent(at, corner));
    if (!evening_out && self == receiver && corner != 0)
        add(shape, step, GRADLAB_STORE, rank_at(at, across, true), piece_sent(at, across));
    if (sender == receiver)
        return;
    int twin = sender + receiver - self;
    add(shape, step, self == receiver ? GRADLAB_SEND : GRADLAB_STORE, twin, round - at.dimensions - 1);
    if (evening_out)
        add(shape, step, self == sender ? GRADLAB_SEND : GRADLAB_STORE, twin, shape->pieces - 1);
}

static collective_cost cost(const collective_shape *shape)
{
    double steps = rounds(shape);
    return (collective_cost){"(k-1+q)(L + M/(kB))", .latencies = steps, .vectors = steps / shape->pieces};
}

const collective_algorithm broadcast_swarm = {
    .about = {"swarm", "peers relay pieces to each other"},
    .idea = "The root hands each of k pieces to a different neighbour in turn, and every piece then spreads "
            "by doubling along the edges of a hypercube. All machines upload while they download, as in "
            "BitTorrent, which takes the fewest rounds possible.",
    .assumptions = "A machine sends and receives at once, and pays the latency for each piece.",
    .fill_rounds = fill_rounds,
    .blocks = one_a_piece,
    .rounds = rounds,
    .schedule = schedule,
    .cost = cost,
};
