/* Gossip SGD (Lian et al. 2017): after its local steps a worker mixes its model with its neighbours' only. On
 * the exponential graph it has one neighbour a round, 1, 2, 4, ... places back (Assran et al. 2019).
 *
 * Along each edge the same number of samples' worth of model flows into a worker as out of it, so mixing
 * keeps the mean of the models weighted by samples. That mean is the model that is judged and stored. */
#include "collectives/algorithm.h"
#include "methods/replica.h"

enum { MOST_NEIGHBOURS = 2 };

typedef struct {
    replica base;
    net_rounds rounds;
    net_round round; /* yet to be handed out */
    size_t least_samples;
    double *own, *mixed;
    char *received;
} gossiper;

static bool next_round(net_rounds *rounds, net_round *round)
{
    gossiper *self = (gossiper *)((char *)rounds - offsetof(gossiper, rounds));
    *round = self->round;
    self->round.count = 0;
    return round->count;
}

/* Returns how many neighbours there are, and how many places back each is. */
static int neighbours_at(const training_settings *settings, int64_t step, int distances[MOST_NEIGHBOURS])
{
    int workers = settings->workers;
    distances[0] = 1;
    distances[1] = workers - 1;
    if (workers <= 2 || settings->graph == GRAPH_RING)
        return MIN(workers - 1, MOST_NEIGHBOURS);
    distances[0] = 1 << step / settings->local_steps % ceil_log2(workers);
    return 1;
}

/* A ring's edges run both ways, so each balances itself; the other graph's balance only around a cycle. */
static double weight_of(const gossiper *self, int neighbour, int neighbours)
{
    const size_t *samples = self->base.run->shard_samples, own = samples[self->base.net->rank];
    size_t flow = neighbours > 1 ? MIN(own, samples[neighbour]) : self->least_samples;
    return own ? (double)flow / (double)own / (neighbours + 1) : 0;
}

static void run_round(replica *base, int64_t first_step, int64_t end_step)
{
    gossiper *self = (gossiper *)base;
    const training *run = base->run;
    net_compute(base->net, replica_learn(base, first_step, end_step));

    int distances[MOST_NEIGHBOURS], neighbours = neighbours_at(&run->settings, first_step, distances);
    int rank = base->net->rank, workers = run->settings.workers;
    size_t size_bytes = training_model_bytes(run);
    net_transfer transfers[2 * MOST_NEIGHBOURS], *receives = transfers + neighbours;
    for (int i = 0; i < neighbours; i++) {
        transfers[i] = (net_transfer){wrap(rank + distances[i], workers), true, size_bytes,
                                      self->received ? base->model->tables->storage : NULL};
        receives[i] = (net_transfer){wrap(rank - distances[i], workers), false, size_bytes,
                                     self->received ? self->received + i * size_bytes : NULL};
    }
    self->round = (net_round){transfers, 2 * neighbours, 3.0 * neighbours * (double)base->count};
    net_run_rounds(base->net, &self->rounds);
    if (!self->received)
        return;

    replica_load(base, self->own);
    memcpy(self->mixed, self->own, base->count * sizeof *self->own);
    for (int i = 0; i < neighbours; i++) {
        double weight = weight_of(self, receives[i].peer, neighbours);
        cells_add_to(self->own, sizeof(double), -weight, self->mixed, base->count);
        cells_add_to(receives[i].data, base->cell_bytes, weight, self->mixed, base->count);
    }
    replica_store(base, self->mixed);
}

static void report(replica *base, monitor_report begun)
{
    gossiper *self = (gossiper *)base;
    replica_load(base, self->own);
    g_auto(wire_writer) carried = {0};
    wire_put_block(&carried, self->own, begun.cut ? base->count * sizeof *self->own : 0);
    wire_put(&carried, base->unfinished.data, base->unfinished.size);
    memset(self->mixed, 0, base->count * sizeof *self->mixed);
    cells_add_to(self->own, sizeof(double), training_share(base->run, begun.reporter), self->mixed,
                 base->count);
    replica_store(base, self->mixed);
    begun.model = base->model;
    begun.adds = begun.reporter > 0;
    begun.carried = &carried;
    monitor_send(base->net, &begun);
    replica_store(base, self->own);
}

static void run_rank(const training *run, net *self)
{
    size_t count = run->layout.cells;
    g_autofree double *values = g_new(double, 2 * count);
    g_autofree char *received =
        run->layout.stand_in_cells ? NULL : g_malloc0_n(MOST_NEIGHBOURS, training_model_bytes(run));
    gossiper own = {.base = replica_open(run, self),
                    .rounds = {next_round},
                    .least_samples = SIZE_MAX,
                    .own = values,
                    .mixed = values + count,
                    .received = received};
    for (int worker = 0; worker < run->settings.workers; worker++)
        own.least_samples = MIN(own.least_samples, run->shard_samples[worker]);
    wire_reader carried = wire_open(run->start->carried->pdata[self->rank]);
    replica_load(&own.base, values);
    replica_recall(&carried, values, count * sizeof *values);
    replica_store(&own.base, values);
    replica_recall_round(&own.base, carried);
    replica_run(&own.base, run_round, report);
    replica_clear(&own.base);
}

static bool resolve(training_settings *settings, const dataset *data, GError **error)
{
    if ((size_t)settings->workers > data->items)
        return fail_input(error,
                          "gossip cannot pass through a worker without data, so it takes at most %zu here",
                          data->items);
    return replica_resolve_local_steps(settings, data, error);
}

const method method_gossip = {
    .about = {"gossip", "each worker keeps a model of its own, and mixes it with its neighbours' only",
              .reads = "local-steps graph"},
    .approximate = true,
    .resolve = resolve,
    .run = run_rank};
