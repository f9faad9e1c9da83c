/* The report of a deadlock: who waits for what, in a few lines however many ranks there are. */
#include "virtual/world.h"

#include <inttypes.h>

enum { MOST_GROUPS = 6, MOST_CHANNELS = 3 };

static void explain_round(const world *in, const strand *self, GString *text)
{
    int waiting = 0;
    for (int i = 0; i < self->round.count; i++) {
        if (self->posted.following[i] == MATCHED || waiting++)
            continue;
        const net_transfer *transfer = &self->round.transfers[i];
        g_string_append_printf(text, "rank %d%s to %s %" PRIu64 " bytes in a collective", transfer->peer,
                               in->machines[transfer->peer].own.state == ENDED ? ", which has ended," : "",
                               transfer->sending ? "receive" : "send", transfer->size_bytes);
    }
    if (self->channel)
        g_string_append_printf(text, " on channel %d", self->channel);
    if (waiting > 1)
        g_string_append_printf(text, " (and %d more transfers)", waiting - 1);
}

/* NULL for a rank that has ended. */
static char *awaited_by(const machine *self)
{
    if (self->own.state == ENDED)
        return NULL;
    GString *text = g_string_new(NULL);
    if (self->own.state == LISTENING && self->net.explain_wait)
        self->net.explain_wait(self->net.waiter, text);
    if (self->own.state == LISTENING && !text->len)
        g_string_append(text, "a message");
    int channels = 0;
    for (const strand *each = &self->own; each; each = each->sibling) {
        if (each->state != IN_ROUND || channels++ >= MOST_CHANNELS)
            continue;
        g_string_append(text, text->len ? " and for " : "");
        explain_round(self->world, each, text);
    }
    if (channels > MOST_CHANNELS)
        g_string_append_printf(text, " and on %d more channels", channels - MOST_CHANNELS);
    if (!text->len)
        g_string_append(text, "a request that was never started");
    return g_string_free(text, false);
}

char *stall_report(const world *in)
{
    GString *report = g_string_new(NULL);
    int ranks = in->task->ranks, untold = in->living;
    for (int first = 0, groups = 0, end; first < ranks && groups < MOST_GROUPS; first = end) {
        g_autofree char *awaited = awaited_by(&in->machines[first]);
        for (end = first + 1; end < ranks; end++) {
            g_autofree char *other = awaited_by(&in->machines[end]);
            if (g_strcmp0(awaited, other) != 0)
                break;
        }
        if (!awaited)
            continue;
        if (groups++)
            g_string_append(report, "; ");
        if (end - first == 1)
            g_string_append_printf(report, "rank %d waits for %s", first, awaited);
        else
            g_string_append_printf(report, "ranks %d to %d wait for %s", first, end - 1, awaited);
        untold -= end - first;
    }
    if (untold)
        g_string_append_printf(report, "; %d more waiting", untold);
    if (in->living < ranks)
        g_string_append_printf(report, "; %d of %d ended", ranks - in->living, ranks);
    return g_string_free(report, false);
}
