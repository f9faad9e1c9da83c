#include "collectives/audit.h"

#include <math.h>

static double seconds_for(double size_bytes, double rate_Bps)
{
    return rate_Bps > 0 ? size_bytes / rate_Bps : 0;
}

collective_cost collective_cost_of(const collective_plan *plan)
{
    collective_cost cost = plan->rounds ? plan->algorithm->cost(&plan->shape) : (collective_cost){"0"};
    double terms = cost.latencies + cost.vectors + cost.additions + cost.inner_latencies + cost.inner_vectors;
    if (plan->audited && !(cost.text && terms >= 0 && isfinite(terms)))
        audit_fail(plan->op, plan->algorithm,
                   "needs a cost with a .text, and terms that are finite and not negative");
    cost.vectors *= plan->shape.cards;
    cost.overlap.vectors *= plan->shape.cards;
    return cost;
}

collective_cost collective_cost_at(const collective_plan *plan, const collective_rates *rates)
{
    collective_cost cost = collective_cost_of(plan);
    double size_bytes = (double)collective_padded_bytes(plan);
    double outer_s = cost.overlap.latencies * rates->latency_s +
                     cost.overlap.vectors * seconds_for(size_bytes, rates->bandwidth_Bps);
    double inner_s = cost.overlap.inner_latencies * rates->inner_latency_s +
                     cost.overlap.inner_vectors * seconds_for(size_bytes, rates->inner_bandwidth_Bps);
    if (outer_s < inner_s) {
        cost.latencies -= cost.overlap.latencies;
        cost.vectors -= cost.overlap.vectors;
    } else {
        cost.inner_latencies -= cost.overlap.inner_latencies;
        cost.inner_vectors -= cost.overlap.inner_vectors;
    }
    return cost;
}

uint64_t collective_padded_bytes(const collective_plan *plan)
{
    return plan->block_bytes * (plan->op->carries == COLLECTIVE_VECTOR ? plan->shape.blocks : 1);
}

collective_time collective_model(const collective_plan *plan, const collective_rates *rates)
{
    collective_cost cost = collective_cost_at(plan, rates);
    double size_bytes = (double)collective_padded_bytes(plan);
    collective_time time = {
        .latency_s = cost.latencies * rates->latency_s + cost.inner_latencies * rates->inner_latency_s,
        .transfer_s = cost.vectors * seconds_for(size_bytes, rates->bandwidth_Bps) +
                      cost.inner_vectors * seconds_for(size_bytes, rates->inner_bandwidth_Bps),
        .addition_s = cost.additions * seconds_for(size_bytes, rates->reduce_rate_Bps),
    };
    time.total_s = time.latency_s + time.transfer_s + time.addition_s;
    return time;
}

bool collective_ends_together(const collective_plan *plan)
{
    for (int round = 0; round < plan->rounds; round += collective_like_rounds(plan, round)) {
        for (int rank = 0, blocks = 0; rank < plan->shape.machines; rank++) {
            collective_step step;
            collective_step_of(plan, rank, round, &step);
            if (step.count != 2 || (rank > 0 && move_blocks(step.moves) != blocks))
                return false;
            blocks = move_blocks(step.moves);
        }
    }
    return true;
}

double collective_lower_bound_s(const collective_plan *plan, const collective_rates *rates)
{
    collective_cost bound = plan->op->lower_bound(plan->shape.machines);
    if (plan->algorithm->all_at_once)
        bound.latencies = fmin(bound.latencies, 1);
    double size_bytes = (double)plan->size_bytes, latency_s = rates->latency_s;
    double vector_s = seconds_for(size_bytes, rates->bandwidth_Bps);
    if (plan->shape.ranks_per_node > 1) {
        latency_s = fmin(latency_s, rates->inner_latency_s);
        vector_s = seconds_for(size_bytes, rates->bandwidth_Bps + rates->inner_bandwidth_Bps);
    }
    return fmax(bound.latencies * latency_s, bound.vectors * vector_s);
}
