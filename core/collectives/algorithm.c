#include "collectives/audit.h"

void collective_step_of(const collective_plan *plan, int rank, int round, collective_step *step)
{
    step->count = step->same_before = step->same_after = 0;
    plan->algorithm->schedule(&plan->shape, rank, round, step);
    if (plan->audited)
        audit_step(plan, rank, round, step);
}

/* The root comes first, since its rounds are the likeliest to differ. */
int collective_like_rounds(const collective_plan *plan, int round)
{
    int further = plan->rounds - 1 - round;
    for (int i = 0; i < plan->shape.machines && further > 0; i++) {
        collective_step step;
        collective_step_of(plan, wrap(plan->shape.root + i, plan->shape.machines), round, &step);
        further = MIN(further, step.same_after);
    }
    return 1 + further;
}

void schedule_backwards(const collective_algorithm *inward, const collective_shape *shape, int rank,
                        int round, collective_step *step)
{
    inward->schedule(shape, rank, inward->rounds(shape) - 1 - round, step);
    for (int i = 0; i < step->count; i++)
        step->moves[i].kind = step->moves[i].kind == GRADLAB_SEND ? GRADLAB_STORE : GRADLAB_SEND;
    step_same(step, round, round - step->same_after, round + step->same_before);
}

collective_cost cost_backwards(const collective_algorithm *inward, const collective_shape *shape)
{
    collective_cost cost = inward->cost(shape);
    cost.additions = 0;
    return cost;
}

void schedule_there_and_back(const collective_algorithm *inward, const collective_shape *shape, int rank,
                             int round, collective_step *step)
{
    int one_way = inward->rounds(shape);
    if (round < one_way)
        inward->schedule(shape, rank, round, step);
    else
        schedule_backwards(inward, shape, rank, round - one_way, step);
}

collective_cost cost_there_and_back(const collective_algorithm *inward, const collective_shape *shape,
                                    const char *text)
{
    collective_cost cost = inward->cost(shape);
    cost.text = text;
    cost.latencies *= 2;
    cost.vectors *= 2;
    cost.inner_latencies *= 2;
    cost.inner_vectors *= 2;
    return cost;
}

static collective_shape power_of_two_within(const collective_shape *shape)
{
    return (collective_shape){.machines = 1 << floor_log2(shape->machines), .blocks = shape->blocks};
}

int rounds_folded(const collective_algorithm *core, const collective_shape *shape)
{
    collective_shape folded = power_of_two_within(shape);
    return core->rounds(&folded) + (folded.machines < shape->machines ? 2 : 0);
}

/* The first ranks pair up as neighbours, which keeps the operands in order. */
void schedule_folded(const collective_algorithm *core, const collective_shape *shape, int rank, int round,
                     collective_step *step)
{
    collective_shape folded = power_of_two_within(shape);
    int pairs = shape->machines - folded.machines, core_round = round - (pairs > 0);
    bool paired = rank < 2 * pairs, surplus = paired && rank % 2;
    if (core_round < 0) {
        if (paired)
            gradlab_add_move(step, surplus ? GRADLAB_SEND : GRADLAB_APPEND, rank ^ 1, 0, shape->blocks);
    } else if (core_round == core->rounds(&folded)) {
        if (paired)
            gradlab_add_move(step, surplus ? GRADLAB_STORE : GRADLAB_SEND, rank ^ 1, 0, shape->blocks);
    } else if (!surplus) {
        core->schedule(&folded, paired ? rank / 2 : rank - pairs, core_round, step);
        for (int i = 0; i < step->count; i++)
            step->moves[i].peer += MIN(step->moves[i].peer, pairs);
    }
}

int pipeline_piece(const collective_shape *shape, int start, int round, collective_step *step)
{
    int piece = round - start, last = shape->pieces - 1;
    if (piece >= 0)
        step->same_before = MIN(step->same_before, piece > last ? piece - last - 1 : piece);
    if (piece <= last)
        step->same_after = MIN(step->same_after, piece < 0 ? -piece - 1 : last - piece);
    return piece >= 0 && piece <= last ? piece : -1;
}

void step_add_all_peers(collective_step *step, move_kind kind, int rank, int machines, int origin, int slope)
{
    for (int side = -1; side <= 1; side += 2) {
        int peer = rank + side;
        if (peer < 0 || peer == machines)
            continue;
        collective_move *move = gradlab_add_move(step, kind, peer, wrap(origin + slope * peer, machines), 1);
        if (move_combines(move))
            move->kind = combine_from(peer, rank);
        move->further_peers = side < 0 ? peer : machines - 1 - peer;
        move->shift = side * slope;
    }
}

int one_round(const collective_shape *shape)
{
    return shape->machines > 1;
}

int one_a_peer(const collective_shape *shape)
{
    return shape->machines - 1;
}

int one_a_doubling(const collective_shape *shape)
{
    return ceil_log2(shape->machines);
}

int one_a_machine(const collective_shape *shape)
{
    return shape->machines;
}

int one_a_piece(const collective_shape *shape)
{
    return shape->pieces;
}
