/* How a run ends. Rank 0 tells every rank to stop; each then receives and discards what is still addressed to
 * it, since MPI cannot take back a send. */
#include "mpi/endpoint.h"

static const double CENSUS_PAUSE_S = 0.5;

typedef struct {
    uint64_t sent, received;
    bool blocked;
    char wait[256];
} rank_state;

static void stop_all(endpoint *self)
{
    for (int rank = 1; rank < self->net.size; rank++)
        mail_send(self, rank, TAG_STOP, NULL, 0);
    self->stopping = true;
}

void ending_answer_probe(endpoint *self)
{
    g_autoptr(GString) wait = g_string_new(NULL);
    if (self->state == LISTENING_FOR_EVER && self->net.explain_wait)
        self->net.explain_wait(self->net.waiter, wait);
    else if (self->state != ENDED)
        g_string_append(wait, self->state == IN_ROUND ? "a transfer" : "a message");
    rank_state *answer = g_new0(rank_state, 1);
    answer->sent = self->task_sent;
    answer->received = self->task_received;
    answer->blocked = self->state != WORKING && (self->state != LISTENING_FOR_EVER || !self->events.length);
    g_strlcpy(answer->wait, wait->str, sizeof answer->wait);
    mail_send(self, 0, TAG_STATE, answer, sizeof *answer);
}

static char *describe_stall(const endpoint *self)
{
    enum { MOST_RANKS_NAMED = 8 };
    GString *text = g_string_new(NULL);
    for (int rank = 0, named = 0; rank < self->net.size && named < MOST_RANKS_NAMED; rank++)
        if (*self->census.waits[rank])
            g_string_append_printf(text, "%srank %d waits for %s", named++ ? "; " : "", rank,
                                   self->census.waits[rank]);
    return g_string_free(text, FALSE);
}

/* Mattern's four counters: if two censuses in turn find all ranks blocked and the same number sent and
 * received, then nothing was in flight between them, and nothing ever will be. */
void ending_count_answer(endpoint *self, int rank, const char *answer)
{
    const rank_state *state = (const rank_state *)answer;
    census *count = &self->census;
    count->all_blocked &= state->blocked;
    count->sent += state->sent;
    count->received += state->received;
    g_free(count->waits[rank]);
    count->waits[rank] = g_utf8_make_valid(state->wait, -1);
    if (--count->awaited > 0)
        return;
    bool quiet = count->all_blocked && count->sent == count->received;
    if (quiet && count->sent == count->sent_before && self->done < self->net.size)
        self->stall = describe_stall(self);
    count->sent_before = quiet ? count->sent : UINT64_MAX;
    count->due_s = endpoint_now(self) + CENSUS_PAUSE_S;
}

void ending_supervise(endpoint *self)
{
    census *count = &self->census;
    double now_s = endpoint_now(self);
    if (self->stall || self->done == self->net.size || observer_wants_halt(self->observer)) {
        stop_all(self);
    } else if (self->state != WORKING && !count->awaited &&
               now_s > MAX(count->due_s, self->blocked_since_s + CENSUS_PAUSE_S)) {
        *count = (census){.awaited = self->net.size,
                          .all_blocked = true,
                          .sent_before = count->sent_before,
                          .waits = count->waits};
        for (int rank = 0; rank < self->net.size; rank++)
            mail_send(self, rank, TAG_PROBE, NULL, 0);
    }
}

void ending_drain(endpoint *self)
{
    strands_cancel(self);
    uint64_t addressed_here;
    MPI_Request counting;
    MPI_Ireduce_scatter_block(self->sent_to, &addressed_here, 1, MPI_UINT64_T, MPI_SUM, self->mail,
                              &counting);
    double since_s = endpoint_now(self);
    for (int counted = false;;) {
        mail_collect(self, self->rounds);
        mail_collect(self, self->mail);
        MPI_Test(&counting, &counted, MPI_STATUS_IGNORE);
        if (strands_have_drained(self) && counted && self->received == addressed_here &&
            !self->outgoing.length)
            break;
        if (self->naps_in_transfers ||
            !(self->incoming.length || self->outgoing.length || self->busy_strands))
            endpoint_idle(endpoint_now(self) - since_s, 1);
    }
    mail_drop_events(self);
}
