/* What can be said only of a whole sweep. It works from records and the manifest, so merged shards get the
 * same. */
#pragma once

#include "lab/store/row.h"
#include "support/fail.h"

/* Gathers the records' notes into the manifest. If the sweep is `whole`, also notes each swept setting that
 * changed nothing, and marks the best runs along a tuned `axis`, replacing their records. */
bool review_records(json_t *manifest, GPtrArray *records, bool whole, GError **error);
