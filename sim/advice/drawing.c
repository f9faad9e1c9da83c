#include "advice/drawing.h"

#include "advice/plans.h"
#include "collectives/algorithm.h"

enum { MOST_MACHINES = 8, MOST_MACHINES_ON_NODES = 6, MOST_PIECES = 4 };

/* As in "0,5-7". An all-to-all's positions count from the rank; see algorithm.h. */
static void append_blocks(GString *cell, const collective_plan *plan, int rank, const collective_move *move,
                          int nth)
{
    int blocks = plan->shape.blocks, origin = plan->op->carries == COLLECTIVE_BLOCK_A_PAIR ? rank : 0;
    if (move_blocks(move) == blocks)
        return;
    uint64_t sent = 0;
    for (int offset = 0; offset < move->span; offset++)
        if (!move->stride || offset % move->stride < move->width)
            sent |= 1ULL << (move_first(move, nth, blocks) + offset - origin + blocks) % blocks;
    for (const char *comma = ""; sent; comma = ",") {
        int first = __builtin_ctzll(sent), last = first + __builtin_ctzll(~(sent >> first)) - 1;
        g_string_append_printf(cell, "%s%d", comma, first);
        if (last > first)
            g_string_append_printf(cell, "-%d", last);
        sent &= ~0ULL << (last + 1);
    }
}

static bool is_added_at(const collective_plan *plan, int receiver, int round)
{
    collective_step step;
    collective_step_of(plan, receiver, round, &step);
    for (int i = 0; i < step.count; i++)
        if (move_combines(&step.moves[i]))
            return true;
    return false;
}

static char *cell_for(const collective_plan *plan, int rank, int round)
{
    collective_step step;
    collective_step_of(plan, rank, round, &step);
    GString *cell = g_string_new(NULL);
    for (const collective_move *move = step.moves; move < step.moves + step.count; move++) {
        for (int nth = 0; move->kind == GRADLAB_SEND && nth <= move->further_peers; nth++) {
            int peer = move_peer(move, rank, nth);
            g_string_append(cell, cell->len ? " " : "");
            append_blocks(cell, plan, rank, move, nth);
            g_string_append_printf(cell, ">%c%s", 'A' + peer, is_added_at(plan, peer, round) ? "+" : "");
        }
    }
    return g_string_free(cell->len ? cell : g_string_append_c(cell, '.'), false);
}

/* Where nodes matter, two ranks a node keep the cells short, and the blocks within a mask of 64 bits. */
static collective_plan small_plan(const collective_plan *plan)
{
    const collective_shape *shape = &plan->shape;
    bool on_nodes = plan->algorithm->uses_nodes && shape->ranks_per_node > 1;
    int machines = MIN(shape->machines, on_nodes ? MOST_MACHINES_ON_NODES : MOST_MACHINES);
    if (plan->algorithm->all_at_once)
        machines = MIN(machines, MOST_MACHINES / 2);
    collective_request request = collective_request_of_bytes(machines, 0);
    request.root = shape->root < request.machines ? shape->root : 0;
    request.pieces = MIN(shape->pieces, on_nodes ? 2 : MOST_PIECES);
    request.ranks_per_node = MIN(shape->ranks_per_node, 2);
    request.cards_per_node = MIN(shape->cards, 2);
    return collective_plan_of(plan->op, plan->algorithm, &request);
}

static void append_legend(GString *text, const collective_plan *drawn, const collective_plan *plan)
{
    const collective_shape *shape = &drawn->shape;
    g_string_append_printf(text, "Who sends what, with %d machines", shape->machines);
    if (drawn->algorithm->uses_nodes && shape->ranks_per_node > 1)
        g_string_append_printf(text, ", %d to a node,", shape->ranks_per_node);
    if (drawn->algorithm->fill_rounds)
        g_string_append_printf(text, " and k = %d", shape->pieces);
    if (drawn->rounds < plan->rounds || shape->machines < plan->shape.machines)
        g_string_append(text, " to keep it small");
    if (drawn->op->rooted)
        g_string_append_printf(text, "; the root is %c", 'A' + shape->root);
    g_string_append(text, "\n  ");
    if (drawn->op->carries == COLLECTIVE_NOTHING)
        g_string_append(text, "'>B' signals B");
    else if (drawn->op->carries == COLLECTIVE_BLOCK_A_PAIR)
        g_string_append(text, "'1>B' sends B the block whose whole journey is 1 rank long");
    else if (shape->blocks > 1)
        g_string_append_printf(text, "'1>B' sends B block 1 of blocks 0-%d, and '>B' all of them",
                               shape->blocks - 1);
    else
        g_string_append(text, "'>B' sends B the whole vector");
    g_string_append(text, drawn->op->reduces ? "\n  '+' means that B adds it to its own\n\n" : "\n\n");
}

void drawing_append(GString *text, const collective_plan *plan)
{
    collective_plan drawn = small_plan(plan);
    int machines = drawn.shape.machines, widths[MOST_MACHINES] = {0};
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    for (int round = -1; round < drawn.rounds; round++) {
        for (int rank = 0; rank < machines; rank++) {
            char *cell = round < 0 ? g_strdup_printf("%c", 'A' + rank) : cell_for(&drawn, rank, round);
            widths[rank] = MAX(widths[rank], (int)strlen(cell));
            g_ptr_array_add(cells, cell);
        }
    }
    append_legend(text, &drawn, plan);
    for (int row = 0; row <= drawn.rounds; row++) {
        if (row == 0)
            g_string_append(text, "  round");
        else
            g_string_append_printf(text, "  %5d", row);
        for (int rank = 0; rank < machines; rank++)
            g_string_append_printf(text, "  %-*s", rank + 1 < machines ? widths[rank] : 0,
                                   (char *)cells->pdata[row * machines + rank]);
        g_string_append_c(text, '\n');
    }
}
