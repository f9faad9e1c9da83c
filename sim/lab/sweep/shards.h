/* Joins the shards of one sweep into the folder that the whole sweep would have given. */
#pragma once

#include "lab/sweep/sweep.h"

/* Refuses shards of different sweeps, and a set in which a run is missing or doubled. `paths` ends with NULL.
 */
bool shards_merge(lab *in, const char *const *paths, const char *into, const report_request *report,
                  GError **error);
