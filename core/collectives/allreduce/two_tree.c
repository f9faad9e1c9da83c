#include "collectives/algorithm.h"

/* Both trees are numbered in order, which keeps the operands in order: a node's height is its number's count
 * of trailing zeros, so that odd numbers are leaves. Tree 0 numbers the ranks from 1. Tree 1 numbers them
 * from 0, and node 0 sits on top with a right child only. */
typedef struct {
    int lowest, highest, top_height;
} tree;

static int height_of(tree in, int node)
{
    return node ? __builtin_ctz(node) : in.top_height;
}

/* Each is -1 where there is none. Numbers past the highest are passed over. */
static int parent_of(tree in, int node)
{
    if (node == 0)
        return -1;
    int bit = node & -node, parent = node & 2 * bit || node + bit > in.highest ? node - bit : node + bit;
    return parent >= in.lowest ? parent : -1;
}

static int left_child_of(int node)
{
    return node && node % 2 == 0 ? node - (node & -node) / 2 : -1;
}

static int right_child_of(tree in, int node)
{
    int height = height_of(in, node);
    if (height < 1 || node == in.highest)
        return -1;
    return node + (1 << MIN(height - 1, floor_log2(in.highest - node)));
}

static int fill_rounds(const collective_shape *shape)
{
    return ceil_log2(shape->machines) - 1;
}

static int climb_rounds(const collective_shape *shape)
{
    return fill_rounds(shape) + shape->pieces;
}

/* A node of height h receives piece i from its children in round h - 1 + i. */
static void climb(const collective_shape *shape, int rank, int round, collective_step *step)
{
    step_same(step, round, 0, climb_rounds(shape) - 1);
    for (int half = 0; half < 2; half++) {
        tree in = {1 - half, shape->machines - half, ceil_log2(shape->machines)};
        int node = rank + in.lowest;
        int peers[] = {[GRADLAB_SEND] = parent_of(in, node),
                       [GRADLAB_STORE] = -1,
                       [GRADLAB_PREPEND] = left_child_of(node),
                       [GRADLAB_APPEND] = right_child_of(in, node)};
        for (move_kind kind = 0; kind < G_N_ELEMENTS(peers); kind++) {
            if (peers[kind] < 0)
                continue;
            int receiver = kind == GRADLAB_SEND ? peers[kind] : node;
            int piece = pipeline_piece(shape, height_of(in, receiver) - 1, round, step);
            if (piece >= 0)
                gradlab_add_move(step, kind, peers[kind] - in.lowest, half * shape->pieces + piece, 1);
        }
    }
}

static const collective_algorithm climbing = {.rounds = climb_rounds, .schedule = climb};

static int blocks(const collective_shape *shape)
{
    return 2 * shape->pieces;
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
    double steps = rounds(shape), vectors = steps / shape->pieces;
    return (collective_cost){"2(k-1+q)(L + M/(kB))", .latencies = steps, .vectors = vectors,
                             .additions = vectors / 2, .is_bound = true};
}

const collective_algorithm allreduce_two_tree = {
    .about = {"two-tree", "half of the vector up and down each of two binary trees"},
    .idea = "Each half of the vector flows in k pieces up its own binary tree and back down. The leaves of "
            "one tree are the inner machines of the other, so a long vector uses every link fully while a "
            "short one crosses only a logarithmic height.",
    .assumptions = "Every round is charged for two pieces on a link, though some links carry one while the "
                   "trees fill and drain.",
    .fill_rounds = fill_rounds,
    .blocks = blocks,
    .rounds = rounds,
    .schedule = schedule,
    .cost = cost,
};
