#include "collectives/nodes.h"

static int rounds(const collective_shape *shape)
{
    collective_shape groups = in_equal_groups(shape);
    return groups.ranks_per_node - 1 + node_count(&groups) - 1;
}

/* A block that must go j ranks down first goes j modulo n places down, round its node. Those that still have
 * d nodes to go are then in the positions of the ranks d nodes up; see algorithm.h. */
static void schedule(const collective_shape *shape, int rank, int round, collective_step *step)
{
    collective_shape groups = in_equal_groups(shape);
    int machines = shape->machines, ranks = groups.ranks_per_node, place = rank % ranks,
        leader = rank - place;
    if (round < ranks - 1) {
        int hop = round + 1, first = wrap(rank + hop, machines);
        move_stride(gradlab_add_move(step, GRADLAB_SEND, leader + wrap(place - hop, ranks), first, machines),
                    ranks, 1);
        move_stride(gradlab_add_move(step, GRADLAB_STORE, leader + wrap(place + hop, ranks), first, machines),
                    ranks, 1);
        return;
    }
    int hop = (round - ranks + 2) * ranks, first = wrap(leader + hop, machines);
    gradlab_add_move(step, GRADLAB_SEND, wrap(rank - hop, machines), first, ranks);
    gradlab_add_move(step, GRADLAB_STORE, first + place, first, ranks);
}

static collective_cost cost(const collective_shape *shape)
{
    collective_shape groups = in_equal_groups(shape);
    double ranks = groups.ranks_per_node, nodes = node_count(&groups);
    return (collective_cost){"(n-1)(L' + NM/B') + (N-1)(L + snM/B)",
                             .latencies = nodes - 1,
                             .vectors = (nodes - 1) * ranks * rails_per_card(shape, groups.ranks_per_node),
                             .inner_latencies = ranks - 1,
                             .inner_vectors = (ranks - 1) * nodes,
                             .counts_cards = nodes_are_equal(shape),
                             .symbols = {{'s', rails_per_card(shape, groups.ranks_per_node)}}};
}

const collective_algorithm alltoall_rails = {
    .about = {"rails", "blocks change rail inside a node, and cross the network in bundles"},
    .idea = "The ranks at the same place in every node form a rail. Each block first moves inside its node "
            "to its owner's rail, and each rank then sends one message to every other node. The network "
            "carries the same bytes as in the pairwise exchange, in n times fewer messages.",
    .assumptions = RAILS_ASSUMPTIONS,
    .uses_nodes = true,
    .rounds = rounds,
    .schedule = schedule,
    .cost = cost,
};
