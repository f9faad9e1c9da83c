/* A server's rule with the numbers that it keeps for the server's shard. */
#pragma once

#include "ps/tables/model.h"
#include "ps/tables/rule.h"

typedef struct ps_optimizer ps_optimizer;

/* An empty model to hold a rule's memory of `model`. The caller frees it. */
ps_model *ps_optimizer_memory_for(const ps_rule *rule, const ps_model *model);

/* Borrows `values`. `memory` is the whole model's, to go on from, or NULL. */
ps_optimizer *ps_optimizer_new(const ps_rule *rule, double reach, ps_model *values, const ps_model *memory,
                               int children);
void ps_optimizer_free(ps_optimizer *optimizer);
const ps_model *ps_optimizer_memory(const ps_optimizer *optimizer);

/* Applies a child's update of a dense row, and returns the flops that took. */
double ps_optimizer_apply(ps_optimizer *optimizer, int child, uint32_t id, ps_cells deltas);
/* Notes that the child is being sent the dense row as it now stands. */
void ps_optimizer_sent(ps_optimizer *optimizer, int child, uint32_t id);
