/* What follows from the cost formulas of gradlab/collective.h. */
#pragma once

#include "collectives/collective.h"

typedef struct {
    double latency_s, transfer_s, addition_s, total_s;
} collective_time;

/* An algorithm and its text count in the bandwidth of one card. The coefficients returned here are for that
 * of a whole node, as in collective_rates. */
collective_cost collective_cost_of(const collective_plan *plan);

/* The same without the terms that slower ones hide at these rates, so that the time is their plain sum. */
collective_cost collective_cost_at(const collective_plan *plan, const collective_rates *rates);

/* M in the formula: the size rounded up to whole blocks. */
uint64_t collective_padded_bytes(const collective_plan *plan);

/* The plan's formula at these rates. */
collective_time collective_model(const collective_plan *plan, const collective_rates *rates);

/* Whether every rank sends and receives the same bytes in every round. Only then is it certain that a plan
 * run n times over takes n times its formula. */
bool collective_ends_together(const collective_plan *plan);

/* What no algorithm of the plan's operation can beat; see collective_op. With several ranks a node it grants
 * each rank the lower latency and both bandwidths. */
double collective_lower_bound_s(const collective_plan *plan, const collective_rates *rates);
