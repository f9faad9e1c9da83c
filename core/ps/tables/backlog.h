/* The rows that have changed since they were last sent, and the choice among them.
 *
 * Marking a row only lists it. Rows are scored when an early send needs them, only those changed since the
 * last time, into a heap: choosing K of n rows after m changes costs (K + m) log n. */
#pragma once

#include "ps/tables/priority.h"

typedef struct {
    double score;
    uint32_t id;
} ps_ranked_row;

typedef struct {
    const ps_model *values, *last_sent; /* borrowed */
    const gradlab_priority *priority;
    const void *settings; /* the priority's; borrowed */
    random_stream random;
    double last_taken_score;
    double *flops; /* where the cost of choosing is added */
    struct ps_backlog_slot {
        uint32_t place : 31; /* in the heap, from 1; 0 when not there */
        uint32_t listed : 1;
    } * slots;
    uint32_t *listed, listed_count;
    ps_ranked_row *heap;
    uint32_t heap_count;
} ps_backlog;

void ps_backlog_init(ps_backlog *backlog, const ps_model *values, const ps_model *last_sent,
                     const member_choice *priority, random_stream random, double *flops);
void ps_backlog_clear(ps_backlog *backlog);

static inline bool ps_backlog_is_empty(const ps_backlog *backlog)
{
    return !backlog->listed_count && !backlog->heap_count;
}

static inline bool ps_backlog_has(const ps_backlog *backlog, uint32_t id)
{
    struct ps_backlog_slot slot = backlog->slots[ps_model_slot(backlog->values, id)];
    return slot.place || slot.listed;
}

static inline void ps_backlog_mark(ps_backlog *backlog, uint32_t id)
{
    struct ps_backlog_slot *slot = &backlog->slots[ps_model_slot(backlog->values, id)];
    if (!slot->listed)
        backlog->listed[backlog->listed_count++] = id;
    slot->listed = true;
}

/* Removes the row of highest priority. False when none is left. */
bool ps_backlog_take_best(ps_backlog *backlog, uint32_t *id);
/* Removes every row, and lends their ids until the next is marked. */
const uint32_t *ps_backlog_take_all(ps_backlog *backlog, uint32_t *count);
