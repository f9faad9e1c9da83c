/* A program that makes the wrong call that --case names. */
#include <gradlab/gradlab.h>
#include <string.h>

#define CASE(name, ...)                                                                                      \
    if (strcmp(gradlab_text(run, "case"), name) == 0)                                                        \
    __VA_ARGS__

static void *setup(gradlab_run *run)
{
    gradlab_declare(run, "cells", GRADLAB_SPARSE, 2, 100, NULL);
    return NULL;
}

static void work(gradlab_worker *worker, const gradlab_run *run)
{
    double value = 0;
    CASE("no-table", gradlab_inc(NULL, 0, 0, 1));
    CASE("unknown-table", gradlab_open(worker, "absent"));
    CASE("dense-call", gradlab_get_row(gradlab_open(worker, "cells"), 0));
    CASE("no-key", gradlab_read(worker, NULL));
    CASE("no-merge", gradlab_update(worker, "key", &value, sizeof value, NULL));
    CASE("no-reduction", gradlab_allreduce(worker, &value, 1, NULL));
    CASE("unknown-option", gradlab_number(run, "case"));
    CASE("late-table", gradlab_declare((gradlab_run *)run, "more", GRADLAB_DOUBLES, 1, 1, NULL));
    CASE("second-worker", gradlab_open(gradlab_worker_index(worker) == 1 ? NULL : worker, "cells"));
    gradlab_barrier(worker);
}

static double objective(gradlab_worker *model, const gradlab_run *run)
{
    CASE("objective-clocks", gradlab_clock(model));
    CASE("objective-writes", gradlab_inc(gradlab_open(model, "cells"), 0, 0, 1));
    CASE("objective-reads-key", gradlab_read(model, "key"));
    return gradlab_get(gradlab_open(model, "cells"), 0, 0);
}

static const gradlab_program misuser = {
    .name = "misuser", .options = {{"case", "none"}}, .setup = setup, .work = work, .objective = objective};

GRADLAB_MAIN(misuser)
