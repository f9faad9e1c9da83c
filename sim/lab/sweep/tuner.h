/* Fair tuning: adds runs to a plan, round by round, until every rival has had as many trials as every other
 * and none has its best values at an edge of its grid, or the budget is spent. docs/sweeps.md has the rules.
 *
 * A rival is a series at one value of every axis that is not tuned. Here a trial is what users mean by it:
 * one choice of the tuned settings, which is run with every seed. */
#pragma once

#include "lab/plan.h"

typedef struct tuner tuner;

/* Checks the form of an experiment file's "tune". */
bool tuner_check(const json_t *tune, GError **error);

/* For a prepared plan, which has the first grids, and a "tune" with "settings". It borrows the plan. */
tuner *tuner_new(plan *runs, const json_t *tune, GError **error);
void tuner_free(tuner *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tuner, tuner_free)

/* The manifest's "tune", with the defaults filled in. Borrowed. */
json_t *tuner_describe(const tuner *self);

/* Given the record of every run so far, adds the next round's runs to the plan, prepared. If there are none,
 * tuning is over, and what the user should know of it is in the plan's notes. */
bool tuner_extend(tuner *self, const GPtrArray *records, GError **error);

/* When tuning is over: replaces the records by ones whose rows have `trial` and `tuned`. */
void tuner_mark(const tuner *self, GPtrArray *records);
