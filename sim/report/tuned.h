/* What a report shows of an experiment that tunes settings. A rival is a series at one value of every axis
 * that is not tuned. */
#pragma once

#include "report/table.h"

/* The runs that tuning chose, rival by rival in the experiment's order; all the runs if nothing was tuned. */
row_set tuned_runs(results *from);

/* Each rival's chosen values, its result with them and its number of trials. NULL if nothing was tuned. */
report_table *tuned_table(results *from);
