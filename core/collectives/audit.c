#include "collectives/audit.h"

#include <stdlib.h>

/* One rank's step in one round. */
typedef struct {
    const collective_plan *plan;
    int rank, round;
    collective_step step;
} turn;

void audit_fail(const collective_op *op, const collective_algorithm *algorithm, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *what = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    misuse_in("the", "%s algorithm '%s' %s", op->about.name, algorithm->about.name, what);
}

#define REFUSE(at, format, ...)                                                                              \
    audit_fail((at)->plan->op, (at)->plan->algorithm,                                                        \
               "has a wrong schedule for %d machines: in round %d, rank %d " format,                         \
               (at)->plan->shape.machines, (at)->round, (at)->rank, ##__VA_ARGS__)

static void check_move(const turn *at, const collective_move *move)
{
    const collective_shape *shape = &at->plan->shape;
    if ((unsigned)move->kind > GRADLAB_APPEND)
        REFUSE(at, "has a move of no known kind");
    if (move_combines(move) && !at->plan->op->reduces)
        REFUSE(at, "combines what it receives, but this operation can only GRADLAB_STORE it");
    if (move->peer < 0 || move->peer >= shape->machines || move->peer == at->rank)
        REFUSE(at, "has peer %d, but a peer is another rank from 0 to %d", move->peer, shape->machines - 1);
    int beyond = move->peer < at->rank ? move->peer : shape->machines - 1 - move->peer;
    if (move->further_peers < 0 || move->further_peers > beyond)
        REFUSE(at, "has %d further peers, but %d ranks lie beyond rank %d", move->further_peers, beyond,
               move->peer);
    if (move->first < 0 || move->first >= shape->blocks || move->span < 0 || move->span > shape->blocks)
        REFUSE(at, "moves %d blocks from block %d, but the blocks are 0 to %d", move->span, move->first,
               shape->blocks - 1);
    if (move->stride < 0 || move->stride > 2 * shape->blocks ||
        (move->stride && (move->width < 1 || move->width > move->stride)))
        REFUSE(at, "moves %d of every %d blocks", move->width, move->stride);
    if (llabs((long long)move->further_peers * move->shift) > shape->blocks)
        REFUSE(at, "shifts its blocks more than once round the buffer");
}

static void check_moves(const turn *at)
{
    if (at->step.count < 0 || at->step.count > GRADLAB_MOST_MOVES)
        REFUSE(at, "has %d moves, and the limit is %d", at->step.count, GRADLAB_MOST_MOVES);
    for (int i = 0; i < at->step.count; i++)
        check_move(at, &at->step.moves[i]);
}

static turn turn_of(const collective_plan *plan, int rank, int round)
{
    turn made = {plan, rank, round};
    plan->algorithm->schedule(&plan->shape, rank, round, &made.step);
    check_moves(&made);
    return made;
}

/* The blocks of its nth transfer with that peer in that direction, or -1 if it has fewer. */
static int blocks_with(const turn *at, int peer, bool sending, int nth)
{
    for (const collective_move *move = at->step.moves; move < at->step.moves + at->step.count; move++) {
        int distance = move->peer < at->rank ? move->peer - peer : peer - move->peer;
        if ((move->kind == GRADLAB_SEND) == sending && distance >= 0 && distance <= move->further_peers &&
            nth-- == 0)
            return move_blocks(move);
    }
    return -1;
}

static void check_matched(const turn *at, int peer, bool sending)
{
    const turn other = turn_of(at->plan, peer, at->round);
    for (int nth = 0, blocks; (blocks = blocks_with(at, peer, sending, nth)) >= 0; nth++) {
        int theirs = blocks_with(&other, at->rank, !sending, nth);
        if (theirs < 0)
            REFUSE(at, "%s rank %d, which has no matching %s", sending ? "sends to" : "receives from", peer,
                   sending ? "receive" : "send");
        if (theirs != blocks)
            REFUSE(at, "%s %d block%s %s rank %d, which %s %d", sending ? "sends" : "receives", blocks,
                   blocks == 1 ? "" : "s", sending ? "to" : "from", peer, sending ? "receives" : "sends",
                   theirs);
    }
}

static void check_alike(const turn *at, int round)
{
    const turn other = turn_of(at->plan, at->rank, round);
    bool alike = other.step.count == at->step.count;
    for (int i = 0; alike && i < at->step.count; i++) {
        const collective_move *one = &at->step.moves[i], *two = &other.step.moves[i];
        alike = one->peer == two->peer && one->further_peers == two->further_peers &&
                (one->kind == GRADLAB_SEND) == (two->kind == GRADLAB_SEND) &&
                move_blocks(one) == move_blocks(two);
    }
    if (!alike)
        REFUSE(at, "says that round %d has the same peers and sizes, and it has not", round);
}

void audit_step(const collective_plan *plan, int rank, int round, const collective_step *step)
{
    const turn at = {plan, rank, round, *step};
    check_moves(&at);
    for (const collective_move *move = step->moves; move < step->moves + step->count; move++)
        for (int nth = 0; nth <= move->further_peers; nth++)
            check_matched(&at, move_peer(move, rank, nth), move->kind == GRADLAB_SEND);
    if (step->same_before < 0 || step->same_before > round || step->same_after < 0 ||
        step->same_after >= plan->rounds - round)
        REFUSE(&at, "says that %d rounds before and %d after are alike, but the rounds are 0 to %d",
               step->same_before, step->same_after, plan->rounds - 1);
    /* Only the ends of the run, since looking at each round would cost all that the hint saves. */
    if (step->same_before)
        check_alike(&at, round - step->same_before);
    if (step->same_after) {
        check_alike(&at, round + 1);
        check_alike(&at, round + step->same_after);
    }
}
