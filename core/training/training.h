/* A training run joins a workload, which knows what is learnt, to a method, which knows how workers
 * cooperate.
 *
 *     dataset *data = settings.workload->load(&settings, error);     once for a whole sweep
 *     training_resolve(&settings, data, error);                      defaults, refusals, and what runs share
 *     training *run = training_new(&settings, data);                 the start state, or a checkpoint's
 *     net_task task = training_task(run);                            for a cluster to run
 *
 * All ranks of a process share the run, and only its observer writes to it. */
#pragma once

#include "codecs/coding.h"
#include "codecs/exchange.h"
#include "training/settings.h"

/* The start of each workload's own data. */
typedef struct dataset {
    size_t samples;               /* that one pass visits */
    size_t items;                 /* that are dealt to workers whole: rows, users or documents */
    const uint32_t *item_samples; /* NULL where each item is one sample */
    const double *item_keys;      /* what a skewed partition sorts by, or NULL */
    double blank_objective; /* of a model that predicts 0, if runs start better: divergence is judged by it */
    int files;
    const size_t *file_starts; /* in items */
    const GPtrArray *notes;
    bool is_headless;      /* its format has no row that could be a header */
    const char *companion; /* the path of a file that was found beside the first and read too, or NULL */
    uint64_t hash;
    char *design; /* how the files were turned into samples, where that is a choice; or NULL */
    struct basis
        *basis; /* in which the model is learnt, or NULL if its cells are the features' own weights */
    void (*free)(struct dataset *self);
} dataset;

typedef struct {
    int64_t passes, samples;
    double objective, elapsed_s;
    net_tally tally; /* times are means over the workers; traffic is that of all ranks */
} training_point;

/* A model with all that is needed to go on from it. */
typedef struct {
    int64_t passes;
    int64_t extra_steps; /* into the next pass */
    ps_model *model;
    ps_model *rule_memory; /* of the servers, or NULL */
    GPtrArray *locals;     /* of GBytes: the part of the model that each worker keeps to itself */
    GPtrArray *carried;    /* of GBytes: each worker's memory of the method, such as momentum */
    GArray *curve;         /* of training_point, from pass 0 */
    int64_t max_staleness;
    ps_model *previous; /* the model at the stopping rule's point before the last, if it needs it; or NULL */
    /* The last point is there only because the passes ran out. A run that goes on drops it, and so has the
     * points of one that never stopped. */
    bool cut_short;
} training_state;

/* The least value of a convex objective, found off the clock. */
typedef struct {
    double value;    /* NAN where it is not known */
    double rounding; /* an objective this near to it cannot be told from it */
    bool unattained; /* it is only approached, by ever larger weights */
} training_minimum;

typedef enum {
    TRAINING_RUNNING,
    TRAINING_REACHED,
    TRAINING_CONVERGED,
    TRAINING_LEVELLED,
    TRAINING_EXHAUSTED,
    TRAINING_DIVERGED,
    TRAINING_STALLED,
} training_status;

extern const char *const training_status_names[];

enum { TRAINING_MOST_TABLES = 16 };

/* A workload's model and its cost. */
typedef struct {
    ps_table_spec tables[TRAINING_MOST_TABLES];
    int table_count;
    size_t cells;          /* of the first table that are in use: what methods without servers exchange */
    size_t stand_in_cells; /* if not 0, messages are as long as for this many floats, and nothing is learnt */
    double flops_per_sample; /* roughly, for pacing */
    size_t local_bytes;      /* of the model that workers keep to themselves, all together */
    /* Where features that no row has were left out: the first table as it would be with them, which
     * checkpoints of format 1 hold, and the place in it of each cell in use. Otherwise NULL. */
    ps_table_spec full_table;
    const uint32_t *full_cells;
} training_layout;

typedef struct training {
    training_settings settings;
    const dataset *data; /* as the workload has preconditioned them for this run */
    training_layout layout;
    partition *shards;
    size_t *shard_samples;
    int64_t steps_per_pass;    /* the same for every worker, so a short shard has smaller or empty steps */
    void *constants;           /* the workload's, freed with g_free */
    double first_step;         /* where the workload has chosen it; otherwise 0 */
    double cell_distance;      /* about how far a cell has to move, where the workload knows; otherwise 0 */
    const double *speed_flops; /* the machines' once ranks run; until then an XML platform's is a guess */
    ps_config servers;
    collective_plan allreduce;
    tensor_list *tensors;
    exchange_plan *exchange;

    collective_plan basis_exchange; /* without an algorithm where none is due */

    training_state *start;   /* never changes while ranks run */
    training_state *current; /* as of the observer's last point */
    training_status status;
    training_status resumed_status; /* converged or levelled, if the start ended so under the same settings */
    training_minimum minimum;
    struct monitor *monitor;
    /* Optional: called with each state that a run could resume from. Returning false halts the run. */
    bool (*on_cut)(const struct training *run, void *context);
    /* Optional: called before the first worker's steps, with the passes that it has made so far. */
    void (*on_progress)(const struct training *run, double passes, void *context);
    void *context;
} training;

/* Writes the defaults into the settings, and refuses what cannot work. */
bool training_resolve(training_settings *settings, const dataset *data, GError **error);
int training_ranks(const training_settings *settings);

/* Borrows the data and what the settings point to. */
training *training_new(const training_settings *settings, const dataset *data);
void training_free(training *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(training, training_free)

/* Call once. When the task has run, the process of rank 0 has the result in `current` and `status`. */
net_task training_task(training *run);

/* A worker's part of all samples. */
static inline double training_share(const training *run, int worker)
{
    return (double)run->shard_samples[worker] / (double)run->data->samples;
}

/* The whole model as it travels. */
coding training_coding(const training_settings *settings, const training_layout *layout);
size_t training_model_bytes(const training *run);
/* The share of its update that a worker sends, which automatic steps lower for a noisy encoding. */
double training_damping(const training_settings *settings);

/* Whether steps must fall for the model to settle: its updates are samples, or coarse, or unevenly shared. */
bool training_is_noisy(const training_settings *settings);
/* Whether the result is independent of timing, so that every point is a consistent cut. */
bool training_is_synchronous(const training_settings *settings);
/* Whether each round is one step of exact gradient descent with a step left to the workload. */
bool training_is_accelerated(const training_settings *settings);

training_state *training_state_new(ps_model *model, int workers);
training_state *training_state_copy(const training_state *state);
void training_state_free(training_state *state);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(training_state, training_state_free)
/* Takes over `bytes` as one worker's entry of `locals` or `carried`. */
void training_state_set(GPtrArray *per_worker, int worker, GBytes *bytes);

static inline training_point *training_last_point(const training_state *state)
{
    return &g_array_index(state->curve, training_point, state->curve->len - 1);
}
