/* Jobs compute an answer, in CSV, on a cluster. Ranks hand their parts of it to the observer, which is free,
 * so a job is timed until its workers hold the answer between them. */
#pragma once

#include "collectives/collective.h"
#include "data/header.h"
#include "ps/protocol/config.h"

#include <jansson.h>

typedef enum { TASKS_UNIFORM, TASKS_HEAVY_TAILED, TASKS_WORST_CASE } task_lengths;

typedef struct {
    const char *const *sources; /* ends with NULL; may be NULL */
    const char *key, *value;    /* column names, or NULL */
    int workers;
    header_choice header;

    const collective_algorithm *reduce; /* sum; NULL for the fastest */
    int64_t count;

    int tasks; /* schedule */
    task_lengths lengths;
    double task_flops;
    bool longest_first;

    ps_config servers; /* wordcount */
    enum { WORDS_PER_WORD, WORDS_COMBINED, WORDS_BATCHED } strategy;
    int64_t top;

    uint64_t seed;
    bool wants_answer;      /* otherwise only its size is worked out */
    collective_rates rates; /* for the cost model, with the speed */
    double speed_flops;
    collective_chooser *chooser; /* may be NULL */
} job_settings;

typedef struct job job;

enum { JOB_MOST_PLANS = 3 };

typedef struct {
    const job *job;
    const job_settings *settings;
    const void *data; /* what `load` gave */
    int ranks;
    /* Gathered for the leader, by rank. */
    GString **answers;
    double *loads;
    uint64_t answer_rows;
} job_run;

struct job {
    member about;
    /* Optional. Reads the sources and adds sentences for the user to `notes`. The result depends only on the
     * sources, header, key and value, and all runs and ranks share it. */
    void *(*load)(const job_settings *settings, GPtrArray *notes, GError **error);
    GDestroyNotify unload;
    /* Optional. Refuses settings that do not suit the job or its data. */
    bool (*check)(const job_settings *settings, const void *data, GError **error);
    /* Optional. How many ranks come after the workers. */
    int (*helpers)(const job_settings *settings);
    void (*body)(net *self, const job_run *run);
    /* Optional. Gives the collectives whose algorithms are a choice, in their order, and returns how many. */
    int (*plans)(const job_run *run, collective_plan plans[JOB_MOST_PLANS]);
    /* Adds the job's own result fields, such as its cost model. A formula that is not exact even on the ideal
     * network comes with a `model_caveat`. */
    void (*assess)(const job_run *run, json_t *row);
    bool only_simulated;     /* it declares work that it does not do */
    const void *particulars; /* for functions that several jobs share */
};

extern const family jobs;

/* The run borrows the settings and data, and the task borrows the run. */
job_run *job_run_new(const job *kind, const job_settings *settings, const void *data);
net_task job_task(job_run *run);
void job_run_free(job_run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(job_run, job_run_free)

/* After the run: the ranks' parts in order, which the caller frees; and the heaviest worker's load over the
 * mean. */
GString *job_take_answer(job_run *run);
double job_imbalance(const job_run *run);

/* For a rank: adds to its load and to the answer's rows, and moves `text` to the end of its part of the
 * answer. Rank 0's part starts with the header. */
void job_report(net *self, const job_run *run, double load, uint64_t rows, GString *text);

/* A plan for one of the jobs' own collectives among the workers, which cannot fail. `named` may be NULL. */
collective_plan job_plan(const job_settings *settings, const collective_op *op,
                         const collective_algorithm *named, collective_request request);

/* Appends a number to 15 significant digits, or nothing for NaN. */
void job_append_number(GString *out, double value);
