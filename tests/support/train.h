/* Training through the core's own calls, on the in-memory cluster. */
#pragma once

#include "methods/methods.h"
#include "support/memory_cluster.h"
#include "training/protocol.h"
#include "training/trainer.h"
#include "workloads/workloads.h"

/* The command line's defaults; a NULL method is the workload's. `data` ends with NULL and is borrowed. */
training_settings train_defaults(const char *workload_name, const char *method_name, const char *const *data);

/* The member of that name with its defaults and these assignments, as in "keep=0.5". */
member_choice train_choice(const family *list, const char *name, const char *assignments);
/* Changes flags of a chosen member. */
void train_assign(member_choice *chosen, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* An error fails the test. */
dataset *train_load(const training_settings *settings);
void train_unload(dataset *data);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dataset, train_unload)

/* A run that has not started, for a test that resumes it or watches its cuts. */
training *train_prepare(training_settings settings, const dataset *data);
/* Runs it to its end at the settings' speed and rates, or with `schedule` above 0, with seeded random delays.
 */
training *train_finish(training *run, uint64_t schedule);

static inline training *train(training_settings settings, const dataset *data)
{
    return train_finish(train_prepare(settings, data), 0);
}

static inline double train_objective(const training *run)
{
    return training_last_point(run->current)->objective;
}

/* Whether two runs ended with the same tables and locals, bit for bit. */
bool train_same_model(const training *a, const training *b);

/* Scores the run's model on its test data, as result fields. */
void train_add_metrics(const training *run, json_t *row);
