/* Carries what servers' rules remember from one run to another, which may have more servers or fewer. */
#pragma once

#include "ps/tables/optimizer.h"

/* An array of that many empty states, which it owns. */
GPtrArray *ps_rule_states_new(uint32_t servers);

/* Given each server's state, as ps_optimizer_remember_in fills it, gives those of another number of servers.
 * NULL if they do not fit the whole `model`. */
GPtrArray *ps_rule_state_reshard(const ps_model *model, const GPtrArray *states, uint32_t servers);
