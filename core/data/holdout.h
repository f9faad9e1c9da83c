/* Chooses the share of the training data that becomes the test data. The choice depends only on the share and
 * the files' sizes, not on a run's seed, so that all runs of a sweep are judged on the same items. */
#pragma once

#include "support/fail.h"

#include <stdint.h>

typedef struct {
    double share;
    const char *item;           /* for messages, as in "row" */
    const char *const *sources; /* ends with NULL */
    size_t *file_starts;        /* becomes that of the items that stay */
    uint64_t *hash;             /* of the training data; changes, since they do */
    bool from_end;              /* the last items of each file, rather than random ones */
} holdout;

/* Before any reading. A share of 0 is none. */
bool holdout_check(double share, const char *test_source, GError **error);

/* Says for each item whether it is held out; the caller frees that. Fails if none is, or all of a file's. */
bool *holdout_choose(const holdout *self, GError **error);

/* Fails if the classes of the items that stay are all the same. */
bool holdout_check_classes(const holdout *self, const double *classes, size_t count, GError **error);
