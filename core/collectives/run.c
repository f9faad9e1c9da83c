/* Puts real data behind the executor's transfers. A transfer uses the caller's buffer directly where it can,
 * and passes through scratch memory only if it is combined, is not contiguous, or includes padding. */
#include "collectives/executor.h"

#include <string.h>

typedef struct {
    collective_executor executor;
    collective_step step; /* of the round under way */
    char *data;
    collective_scratch *scratch;
} run;

void collective_scratch_clear(collective_scratch *scratch)
{
    g_free(scratch->bytes);
    *scratch = (collective_scratch){0};
}

static char *scratch_of(collective_scratch *scratch, size_t size_bytes)
{
    if (size_bytes > scratch->size_bytes) {
        g_free(scratch->bytes);
        *scratch = (collective_scratch){g_malloc(size_bytes), size_bytes};
    }
    return scratch->bytes;
}

static bool is_staged(const collective_plan *plan, const collective_move *move)
{
    bool overwritten_meanwhile = move->kind == GRADLAB_SEND && plan->op->carries == COLLECTIVE_BLOCK_A_PAIR;
    int lowest = move->first + MIN(move->further_peers * move->shift, 0),
        highest = move->first + MAX(move->further_peers * move->shift, 0);
    return move_combines(move) || overwritten_meanwhile || move->stride || lowest < 0 ||
           (highest + move->span) * plan->block_bytes > plan->buffer_bytes;
}

/* Packs, stores or combines consecutive blocks, and returns the end of their staged copy. */
static char *settle_blocks(const run *self, move_kind kind, int first, int count, char *staged)
{
    const collective_plan *plan = self->executor.plan;
    const gradlab_reduction *reduction = plan->reduction;
    size_t start = MIN(first * plan->block_bytes, plan->buffer_bytes),
           padded_bytes = count * plan->block_bytes;
    size_t size_bytes = MIN(padded_bytes, plan->buffer_bytes - start);
    char *own = self->data + start;
    if (kind == GRADLAB_SEND) {
        memcpy(staged, own, size_bytes);
        memset(staged + size_bytes, 0, padded_bytes - size_bytes);
    } else if (kind == GRADLAB_STORE) {
        memcpy(own, staged, size_bytes);
    } else if (size_bytes > 0) {
        reduction->combine(own, kind == GRADLAB_PREPEND ? staged : own,
                           kind == GRADLAB_PREPEND ? own : staged, size_bytes / reduction->element_bytes,
                           reduction->context);
    }
    return staged + padded_bytes;
}

static char *settle_move(const run *self, const collective_move *move, int nth, char *staged)
{
    int blocks = self->executor.plan->shape.blocks, stretch = move->stride ? move->width : move->span;
    for (int offset = 0; offset < move->span; offset += MAX(move->stride, stretch)) {
        int first = wrap(move_first(move, nth, blocks) + offset, blocks);
        int count = MIN(stretch, move->span - offset);
        int before_end = MIN(count, blocks - first);
        staged = settle_blocks(self, move->kind, first, before_end, staged);
        if (before_end < count)
            staged = settle_blocks(self, move->kind, 0, count - before_end, staged);
    }
    return staged;
}

static size_t staged_bytes(const collective_plan *plan, const collective_move *move)
{
    return is_staged(plan, move) ? plan->block_bytes * move_blocks(move) * (move->further_peers + 1) : 0;
}

static void take_in_receives(const run *self)
{
    char *staged = self->scratch->bytes;
    for (const collective_move *move = self->step.moves; move < self->step.moves + self->step.count; move++) {
        if (!is_staged(self->executor.plan, move))
            continue;
        if (move->kind == GRADLAB_SEND)
            staged += staged_bytes(self->executor.plan, move);
        else
            for (int nth = 0; nth <= move->further_peers; nth++)
                staged = settle_move(self, move, nth, staged);
    }
}

static void attach_data(const run *self, net_transfer *transfer)
{
    const collective_plan *plan = self->executor.plan;
    const collective_move *end = self->step.moves + self->step.count;
    size_t needed_bytes = 0;
    for (const collective_move *move = self->step.moves; move < end; move++)
        needed_bytes += staged_bytes(plan, move);
    char *staged = scratch_of(self->scratch, needed_bytes);
    for (const collective_move *move = self->step.moves; move < end; move++) {
        for (int nth = 0; nth <= move->further_peers; nth++, transfer++) {
            if (!is_staged(plan, move)) {
                transfer->data = self->data + move_first(move, nth, plan->shape.blocks) * plan->block_bytes;
                continue;
            }
            if (transfer->sending)
                settle_move(self, move, nth, staged);
            transfer->data = staged;
            staged += transfer->size_bytes;
        }
    }
}

static bool next(net_rounds *rounds, net_round *round)
{
    run *self = (run *)rounds;
    take_in_receives(self);
    net_transfer *transfers = collective_executor_advance(&self->executor, &self->step, round);
    if (!transfers)
        return false;
    attach_data(self, transfers);
    round->repeats = 0;
    return true;
}

/* See algorithm.h. */
static void reflect_blocks(const run *self)
{
    int rank = self->executor.rank, machines = self->executor.plan->shape.machines;
    size_t block_bytes = self->executor.plan->block_bytes;
    char *spare = scratch_of(self->scratch, block_bytes);
    for (int distance = 1; 2 * distance < machines; distance++) {
        char *after = self->data + wrap(rank + distance, machines) * block_bytes;
        char *before = self->data + wrap(rank - distance, machines) * block_bytes;
        memcpy(spare, after, block_bytes);
        memcpy(after, before, block_bytes);
        memcpy(before, spare, block_bytes);
    }
}

static bool reflect_then_next(net_rounds *rounds, net_round *round)
{
    reflect_blocks((run *)rounds);
    rounds->next = next;
    return next(rounds, round);
}

static net_rounds *run_init(run *self, const collective_plan *plan, const net *on, void *data,
                            collective_scratch *scratch)
{
    g_assert(on->rank < plan->shape.machines && plan->shape.machines <= on->size);
    *self = (run){.data = data, .scratch = scratch};
    collective_executor_init(&self->executor, plan, on->rank);
    if (data && plan->buffer_bytes > 0)
        self->executor.rounds.next = plan->op->carries == COLLECTIVE_BLOCK_A_PAIR ? reflect_then_next : next;
    return &self->executor.rounds;
}

void collective_run(const collective_plan *plan, net *self, void *data, collective_scratch *scratch)
{
    run state;
    net_run_rounds(self, run_init(&state, plan, self, data, scratch));
    collective_executor_clear(&state.executor);
}

typedef struct {
    net_request request;
    run state;
} started_run;

net_request *collective_start(const collective_plan *plan, net *self, void *data, collective_scratch *scratch)
{
    started_run *started = g_new(started_run, 1);
    net_start(self, &started->request, run_init(&started->state, plan, self, data, scratch));
    return &started->request;
}

void collective_finish(net *self, net_request *request)
{
    net_wait(self, request);
    collective_executor_clear(&((started_run *)request)->state.executor);
    g_free(request);
}
