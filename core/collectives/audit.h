/* Checks the schedule of an algorithm that is not gradlab's own, one step at a time as it is used, so that
 * nothing else need doubt a step. A fault is a misuse (support/fail.h) that names the algorithm. */
#pragma once

#include "collectives/algorithm.h"

/* The step must lie within the plan's ranks and blocks, be matched by its peers' steps, and be right about
 * the rounds that are like it. */
void audit_step(const collective_plan *plan, int rank, int round, const collective_step *step);

/* Ends the run for a fault of the algorithm. The message goes on from its name. */
G_GNUC_NORETURN void audit_fail(const collective_op *op, const collective_algorithm *algorithm,
                                const char *format, ...) G_GNUC_PRINTF(3, 4);
