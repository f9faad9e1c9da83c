#include "training/cost_model.h"

#include "collectives/cost.h"
#include "training/method.h"
#include "training/workload.h"

/* All push and then all pull. Each way, the busiest link of a level carries the model once for each child, or
 * 1/servers of it at the top; a tree's levels follow one another. */
static double clock_s(const training *run, const collective_rates *rates)
{
    const ps_config *config = &run->servers;
    double transfer_s = (double)training_model_bytes(run) / rates->bandwidth_Bps;
    int64_t level = ps_has_tree(config) ? config->fan_in : config->workers;
    double one_way_s = rates->latency_s + fmax(1, (double)level / config->servers) * transfer_s;
    for (int64_t below = config->workers - level; below > 0; below -= level *= config->fan_in)
        one_way_s += rates->latency_s + (double)MIN(below, config->fan_in) * transfer_s;
    return 2 * one_way_s;
}

int64_t training_rounds(const training *run, int64_t passes)
{
    const training_settings *settings = &run->settings;
    return settings->method->uses_servers
               ? passes * settings->clocks_per_pass
               : (passes * run->steps_per_pass + settings->local_steps - 1) / settings->local_steps;
}

const char *training_model_caveat(const training *run)
{
    if (run->settings.method->uses_servers)
        return "the formula leaves out headers and the servers' work";
    if (run->settings.workers == 1)
        return NULL;
    if (!run->layout.stand_in_cells)
        return "the formula gives every worker the mean work";
    return collective_ends_together(&run->allreduce) ? NULL : "workers leave a collective at different times";
}

static double rounds_s(const training *run, int64_t passes, const collective_rates *rates)
{
    const training_settings *settings = &run->settings;
    double rounds = (double)training_rounds(run, passes - run->start->passes);
    if (run->allreduce.algorithm && settings->buckets <= 1)
        return rounds * collective_model(&run->allreduce, rates).total_s;
    /* Workloads with batch gradients change the whole model at every clock. */
    bool plain = settings->workload->descend && !compression_encodes(&settings->compression);
    if (settings->method->uses_servers && plain && ps_is_synchronous(&run->servers) && run->servers.push &&
        !run->servers.colocated)
        return rounds * clock_s(run, rates);
    return NAN;
}

double training_communication_model_s(const training *run, int64_t passes, const collective_rates *rates)
{
    double basis_s =
        run->basis_exchange.algorithm ? collective_model(&run->basis_exchange, rates).total_s : 0;
    return basis_s + rounds_s(run, passes, rates);
}
