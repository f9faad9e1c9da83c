/* An experiment file: a command, its settings, what to sweep and what to show. docs/sweeps.md has the format.
 */
#pragma once

#include "lab/plan.h"

enum { EXPERIMENT_FORMAT = 1 };

typedef struct {
    char *path, *folder, *name;
    json_t *file;
    json_t *plugins; /* the files that it names, as written; reading it loads none */
    int threads;     /* taken out of the file's settings; 0 if it has none */
} experiment;

/* Reads and checks a file, or else the shipped experiment of that name. */
experiment *experiment_read(const char *file_or_name, GError **error);
void experiment_free(experiment *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(experiment, experiment_free)

/* Its trials, as yet unprepared, for one of `known` studies. `flags` replace its settings, axes and seeds,
 * but not what a series sets. The plan borrows the experiment. */
plan *experiment_plan(const experiment *self, lab *in, const GPtrArray *known, const json_t *flags,
                      GError **error);

/* What the manifest says of it, or NULL if it tunes something that the plan does not have. */
json_t *experiment_describe(const experiment *self, const plan *runs, GError **error);
