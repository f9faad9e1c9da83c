/* The shape and the independent settings of a parameter server. Every rank of a run is given the same. */
#pragma once

#include "codecs/codec.h"
#include "gradlab/keys.h"
#include "model/tensors.h"
#include "support/family.h"

#define PS_UNBOUNDED INT32_MAX

typedef struct {
    int workers, servers;
    bool colocated;    /* servers share the first workers' machines instead of following them */
    int fan_in;        /* of the aggregation tree; 0 for none */
    int64_t staleness; /* or PS_UNBOUNDED */
    bool push;         /* changed rows follow each clock unasked */

    double budget_Bps;      /* each machine's, for early sends; 0 for none */
    member_choice priority; /* of a gradlab_priority */
    double quantum_s;       /* how often an idle machine sends early */
    double latency_s;       /* how long a message may be under way before the network counts as congested */

    member_choice rule; /* of server_rules; without a member, updates are summed */
    double reach;       /* the rule's step size; 0 for automatic */

    compression compression;    /* of the workers' updates; resolved, or zeros for none */
    const tensor_list *tensors; /* that the one table holds, for codecs that heed shapes; or NULL */
    size_t stand_in_cells;      /* if not 0, each cell travels as this many floats would */

    const struct ps_model *initial;
    gradlab_functions functions;
    uint64_t seed;
} ps_config;

static inline int ps_first_server_rank(const ps_config *config)
{
    return config->colocated ? 0 : config->workers;
}

static inline int ps_ranks(const ps_config *config)
{
    return MAX(config->workers, ps_first_server_rank(config) + config->servers);
}

static inline bool ps_has_tree(const ps_config *config)
{
    return config->fan_in && config->fan_in < config->workers;
}

/* Then updates are held until their clock is complete and added in a fixed order, so that the result does not
 * depend on timing. */
static inline bool ps_is_synchronous(const ps_config *config)
{
    return config->staleness == 0 && config->budget_Bps == 0;
}

/* Then nothing can reach a worker in mid-clock: it is synchronous, and serves nobody. */
static inline bool ps_is_undisturbed(const ps_config *config)
{
    return ps_is_synchronous(config) && !config->colocated && !ps_has_tree(config);
}
