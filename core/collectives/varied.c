/* All-to-all with a size for each pair: the pairwise schedule's peers with the caller's sizes. */
#include "collectives/executor.h"

#include <string.h>

typedef struct {
    collective_executor executor;
    net_transfer *sends, *receives; /* by peer */
} exchange;

static net_transfer *transfers_by_peer(int machines, bool sending, void *data, const uint64_t *sizes_bytes)
{
    net_transfer *transfers = g_new0(net_transfer, machines);
    uint64_t offset = 0;
    for (int peer = 0; peer < machines; offset += sizes_bytes[peer++])
        transfers[peer] =
            (net_transfer){peer, sending, sizes_bytes[peer], data ? (char *)data + offset : NULL};
    return transfers;
}

static bool next(net_rounds *rounds, net_round *round)
{
    exchange *self = (exchange *)rounds;
    collective_step step;
    net_transfer *transfers = collective_executor_advance(&self->executor, &step, round);
    for (int i = 0; transfers && i < round->count; i++)
        transfers[i] = (transfers[i].sending ? self->sends : self->receives)[transfers[i].peer];
    return transfers != NULL;
}

void collective_alltoall_varied(net *self, const void *outgoing, const uint64_t *outgoing_bytes,
                                void *incoming, const uint64_t *incoming_bytes)
{
    g_autofree net_transfer *sends = transfers_by_peer(self->size, true, (void *)outgoing, outgoing_bytes);
    g_autofree net_transfer *receives = transfers_by_peer(self->size, false, incoming, incoming_bytes);
    const net_transfer *kept = &sends[self->rank];
    g_assert(kept->size_bytes == receives[self->rank].size_bytes);
    if (kept->data && kept->size_bytes > 0)
        memcpy(receives[self->rank].data, kept->data, kept->size_bytes);

    collective_plan plan;
    if (!collective_plan_with(&plan, &collective_alltoall, &alltoall_pairwise,
                              &(collective_request){.machines = self->size}, NULL))
        g_assert_not_reached();
    exchange state = {.sends = sends, .receives = receives};
    collective_executor_init(&state.executor, &plan, self->rank);
    state.executor.rounds.next = next;
    net_run_rounds(self, &state.executor.rounds);
    collective_executor_clear(&state.executor);
}
