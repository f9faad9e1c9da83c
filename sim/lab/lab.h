/* A laboratory runs studies on one kind of cluster. It keeps the inputs that they load, so that later runs
 * share them, and remembers what the user has been told. */
#pragma once

#include "lab/study.h"
#include "support/memory.h"

typedef struct {
    const cluster *cluster;
    int jobs;    /* simulations at once */
    int threads; /* for each run; 0 shares out the cores */
    int cores;
    bool quiet;      /* no notes and no progress bar */
    int interrupted; /* the signal that stopped the runs, or 0 */
    memory_limits memory;
    GHashTable *loaded, *told;
    json_t *idle; /* by option: why no run of lab_rows has read it, or null */
} lab;

enum { LAB_MOST_THREADS = 1024 };

lab *lab_new(const cluster *on);
void lab_free(lab *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(lab, lab_free)

/* Prints a note on standard error, unless it has been printed before. */
void lab_tell(lab *self, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Runs a study and returns an array of its rows, in order, each with its points under "curve".
 *
 * `requests` is an object of settings or an array of them. Keys are the flags' names and the study's
 * `subject_field`; values are as in an experiment file, so lists sweep:
 *     {"op": "allreduce", "algorithm": "all", "machines": 8, "size": "1MiB"}
 * Fails if any run does. */
json_t *lab_rows(lab *self, const study *of, const json_t *requests, GError **error);

/* For trial_load. */
void *lab_load(lab *self, const char *key, void *(*load)(const void *context, GError **error),
               const void *context, GDestroyNotify destroy, GError **error);
