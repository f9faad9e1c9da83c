/* Gossip SGD (Lian et al. 2017): after its local steps a worker mixes its model with its neighbours' only. On
 * the exponential graph it has one neighbour a round, 1, 2, 4, ... places back (Assran et al. 2019).
 *
 * Along each edge the same number of samples' worth of model flows into a worker as out of it, so mixing
 * keeps the mean of the models weighted by samples. That mean is the model that is judged and stored. */
#include "collectives/algorithm.h"
#include "training/replica.h"

enum { MOST_NEIGHBOURS = 2 };

typedef struct {
    enum { GRAPH_EXPONENTIAL, GRAPH_RING } graph;
} gossip_settings;

static const gradlab_flag flags[] = {{"graph", GRADLAB_WORD, offsetof(gossip_settings, graph),
                                      "whom a worker gossips with", .preset = "exponential",
                                      .words = (const char *const[]){"exponential", "ring", NULL}},
                                     {0}};

/* Returns how many neighbours there are, and how many places back each is. */
static int neighbours_at(const training_settings *settings, int64_t step, int distances[MOST_NEIGHBOURS])
{
    int workers = settings->workers;
    distances[0] = 1;
    distances[1] = workers - 1;
    if (workers <= 2 || METHOD_SETTINGS(gossip_settings, settings)->graph == GRAPH_RING)
        return MIN(workers - 1, MOST_NEIGHBOURS);
    distances[0] = 1 << step / settings->local_steps % ceil_log2(workers);
    return 1;
}

/* A ring's edges run both ways, so each balances itself; the other graph's balance only around a cycle. */
static double weight_of(const replica *self, int neighbour, int neighbours)
{
    const size_t *samples = self->run->shard_samples, own = samples[self->net->rank];
    size_t flow = neighbours > 1 ? MIN(own, samples[neighbour]) : self->run->least_shard_samples;
    return own ? (double)flow / (double)own / (neighbours + 1) : 0;
}

static void run_round(gradlab_replica *self)
{
    const training *run = self->run;
    gradlab_local_steps(self);

    int distances[MOST_NEIGHBOURS], neighbours = neighbours_at(&run->settings, self->first_step, distances);
    int rank = self->net->rank, workers = run->settings.workers;
    size_t size_bytes = training_model_bytes(run);
    bool carries = !run->layout.stand_in_cells;
    net_transfer transfers[2 * MOST_NEIGHBOURS], *receives = transfers + neighbours;
    for (int i = 0; i < neighbours; i++) {
        transfers[i] = (net_transfer){wrap(rank + distances[i], workers), true, size_bytes,
                                      carries ? self->parameters.cells : NULL};
        receives[i] = (net_transfer){wrap(rank - distances[i], workers), false, size_bytes,
                                     carries ? replica_spare(self, i).cells : NULL};
    }
    replica_transfer(self, transfers, 2 * neighbours);
    gradlab_charge(self, 3.0 * neighbours * (double)self->parameters.count);
    for (int i = 0; carries && i < neighbours; i++) {
        gradlab_tensor difference = replica_spare(self, i);
        gradlab_add(&difference, -1, &self->parameters);
    }
    for (int i = 0; carries && i < neighbours; i++) {
        gradlab_tensor difference = replica_spare(self, i);
        gradlab_add(&self->parameters, weight_of(self, receives[i].peer, neighbours), &difference);
    }
}

static bool resolve(training_settings *settings, const dataset *data, GError **error)
{
    if ((size_t)settings->workers > data->items)
        return fail_input(error,
                          "gossip cannot pass through a worker without data, so it takes at most %zu here",
                          data->items);
    return replicas_resolve(settings, data, error);
}

const gradlab_method method_gossip = {
    .about = {"gossip", "each worker keeps a model of its own, and mixes it with its neighbours' only",
              GRADLAB_FLAGS(flags, gossip_settings), .reads = "local-steps"},
    .round = run_round,
    .own_models = true,
    .protocol = &(const protocol){.resolve = resolve, .run = replicas_run}};
