/* A server applies updates to its dense rows with an optimizer. A row is a tensor, an update is its negative
 * gradient, and the reach is the step size. */
#pragma once

#include "optimizers/optimizer.h"
#include "ps/tables/model.h"

/* Then a server just adds, and needs no ps_optimizer. */
bool ps_rule_sums(const member_choice *rule);
/* What `--reach auto` means, where a cell is expected to move by `distance`; that is 0 if unknown. */
double ps_rule_usual_reach(const member_choice *choice, double distance);

/* The name, beside a rule's own vectors, of the sums of all updates, kept for a rule that revises. */
#define PS_TOTALS "#totals"

typedef struct ps_optimizer ps_optimizer;

/* Borrows the rule and `values`, the server's shard. */
ps_optimizer *ps_optimizer_new(const member_choice *rule, double reach, ps_model *values, int children);
void ps_optimizer_free(ps_optimizer *self);
/* Before the first update: borrows a state to go on from and to keep all in. It gets a branch per table,
 * whose vectors hold the part of each of the shard's rows in turn. */
void ps_optimizer_remember_in(ps_optimizer *self, gradlab_state *state);
/* Before the first update of a synchronous run. A clock's updates were all made at the same model, so their
 * sum is one gradient, and a rule that allows it steps once on that sum. */
void ps_optimizer_step_by_clock(ps_optimizer *self);

/* Applies a child's update of a dense row, or adds it to the clock's sum. Returns the flops of any step. */
double ps_optimizer_apply(ps_optimizer *self, int child, uint32_t id, ps_cells deltas);
/* Steps on the clock's sums, if there are any, and returns the flops that took. */
double ps_optimizer_end_clock(ps_optimizer *self);
/* Notes that the child is being sent the dense row as it now stands. */
void ps_optimizer_sent(ps_optimizer *self, int child, uint32_t id);
