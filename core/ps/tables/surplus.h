/* What a weight below 1 takes off a worker's early sends. The worker goes on seeing it, in place of the
 * updates that the others made at the same time.
 *
 * Weights of 1/workers are safe while each worker has at most the whole gap to its minimum under way. If an
 * early send took most of its progress out of its sight, it would close the same gap again and again before
 * the others' updates arrived, and the servers would add up to `workers` times the gap.
 *
 * A surplus ends once its send and all before it have been confirmed, by the furthest server too, since the
 * others' sends have then arrived. It leaves a cached row when that next comes back. An aggregator confirms
 * long before other branches are heard, so in a tree a surplus lasts until the clock ends.
 *
 * The same holds for whole clocks while a worker has not yet heard from the others: see `learns_alone`.
 *
 * A worker that `stands_in` has a surplus at every clock. A row must then lose it as soon as its own server
 * confirms: shown any longer, beside the others' updates that it stood for, it would count them twice. */
#pragma once

#include "ps/tables/uplink.h"

/* Puts back into the cached rows what the weights took off `update`, the parent's latest batch. */
void ps_surplus_keep(ps_uplink *uplink, const ps_parent *parent, GBytes *update);
/* Call when a parent has confirmed batches, and before its rows are restored. */
void ps_surplus_confirm(ps_uplink *uplink, const ps_parent *parent);
/* Adds what is left of its surplus to a cached row that has just come from the parent. */
void ps_surplus_restore(ps_uplink *uplink, uint32_t id);
/* Takes every surplus out of the cached rows, of which none may be pending. */
void ps_surplus_drop(ps_uplink *uplink);
void ps_surplus_free(ps_surplus *surplus);
