#include "collectives/nodes.h"

collective_shape in_equal_groups(const collective_shape *shape)
{
    collective_shape groups = *shape;
    groups.ranks_per_node = node_ranks(shape, 0);
    for (int divisor = whole_rails(shape), rest; divisor > 0; divisor = rest) {
        rest = groups.ranks_per_node % divisor;
        groups.ranks_per_node = divisor;
    }
    return groups;
}

static int inner_rounds(const collective_shape *shape)
{
    return ceil_log2(node_ranks(shape, 0));
}

static int rounds(const collective_shape *shape)
{
    return inner_rounds(shape) + ceil_log2(node_count(shape));
}

/* The circulant reduce-scatter of columns. A rank beyond the whole rails owns an empty column. */
static void scatter_in_node(const collective_shape *shape, int rank, int round, collective_step *step)
{
    int place = rank % shape->ranks_per_node, rails = whole_rails(shape);
    collective_shape node = {.machines = node_ranks(shape, rank / shape->ranks_per_node)};
    if (round >= ceil_log2(node.machines))
        return;
    collective_step columns;
    columns.count = 0;
    reduce_scatter_circulant.schedule(&node, place, round, &columns);
    for (const collective_move *move = columns.moves; move < columns.moves + columns.count; move++) {
        int skipped = MIN(move->first, rails);
        int width = count_strided(move->first + move->span, node.machines, rails) - skipped;
        if (width > 0)
            move_stride(gradlab_add_move(step, move->kind, rank - place + move->peer, skipped % rails,
                                         node_count(shape) * rails),
                        rails, width);
    }
}

static void scatter_along_rail(const collective_shape *shape, int rank, int round, collective_step *step)
{
    int rail = rank % shape->ranks_per_node, rails = whole_rails(shape);
    if (rail >= rails)
        return;
    reduce_scatter_circulant.schedule(&(collective_shape){.machines = node_count(shape)},
                                      rank / shape->ranks_per_node, round, step);
    for (collective_move *move = step->moves; move < step->moves + step->count; move++) {
        move->peer = move->peer * shape->ranks_per_node + rail;
        move->first = move->first * rails + rail;
        move->span *= rails;
        move_stride(move, rails, 1);
    }
}

static void schedule(const collective_shape *shape, int rank, int round, collective_step *step)
{
    if (round < inner_rounds(shape))
        scatter_in_node(shape, rank, round, step);
    else
        scatter_along_rail(shape, rank, round - inner_rounds(shape), step);
}

/* On unequal nodes the rails fall out of step, so there is no bound if they also share cards. */
static collective_cost cost(const collective_shape *shape)
{
    int rails = whole_rails(shape);
    double rail_vectors = others_share(node_count(shape)) / rails;
    collective_cost total = {
        .latencies = ceil_log2(node_count(shape)),
        .vectors = rails_per_card(shape, rails) * rail_vectors,
        .inner_latencies = inner_rounds(shape),
        .is_bound = !nodes_are_equal(shape),
        .counts_cards = nodes_are_equal(shape) || rails <= shape->cards,
        .symbols = {{'s', rails_per_card(shape, rails)}, {nodes_are_equal(shape) ? 0 : 'm', rails}}};
    for (int held = node_ranks(shape, 0); held > 1; held -= held / 2)
        total.inner_vectors += (double)MIN(held / 2, rails) / rails;
    total.additions = total.inner_vectors + rail_vectors;
    return total;
}

const collective_algorithm reduce_scatter_over_rails = {.rounds = rounds, .schedule = schedule, .cost = cost};
