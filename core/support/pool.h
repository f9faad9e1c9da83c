/* The threads behind `--threads`. A pool only decides where and when work runs, so work that is pure gives
 * the same bytes with any pool or with none. Any thread may use a pool, also from inside its work. */
#pragma once

#include <glib.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct pool pool;

/* `threads` counts the caller, so the result is NULL for 1. Threads start when there is work for them, which
 * lets a pool be made before a fork. If the system refuses one, the others do its share. */
pool *pool_new(int threads);
/* Every job must have been joined. NULL is allowed. */
void pool_free(pool *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pool, pool_free)

/* Calls `each` for every index below `count`, in no particular order, and returns when all calls have. The
 * caller takes part; with a NULL pool it makes them all. */
void pool_for(pool *self, size_t count, void (*each)(void *context, size_t index), void *context);

/* The caller owns a job, fills in the first two fields, and keeps it in place until it is joined. */
typedef struct {
    void (*work)(void *context);
    void *context;
    GList link;
    bool queued;
    atomic_bool done;
} pool_job;

/* Jobs start in the order given. The pool must not be NULL. False if the system gave it no thread, so that
 * the job will not run until it is joined. */
bool pool_start(pool *self, pool_job *job);
/* Returns when the job is done. Meanwhile the caller does queued work, that job first. */
void pool_join(pool *self, pool_job *job);
