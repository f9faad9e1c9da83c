#include "advice/plans.h"

#include "collectives/algorithm.h"
#include "lab/store/row.h"
#include "plugins/registry.h"

static double number_or_zero(const json_t *row, const char *field)
{
    return json_number_value(json_object_get(row, field));
}

collective_plan collective_plan_of(const collective_op *op, const collective_algorithm *algorithm,
                                   const collective_request *request)
{
    collective_plan plan;
    if (!collective_plan_with(&plan, op, algorithm, request, NULL))
        g_assert_not_reached();
    return plan;
}

collective_request collective_request_of_row(const json_t *row)
{
    collective_request request = collective_request_of_bytes((int)row_number(row, "machines"),
                                                             (uint64_t)number_or_zero(row, "size_bytes"));
    request.root = (int)number_or_zero(row, "root");
    request.pieces = (int)number_or_zero(row, "pieces");
    request.ranks_per_node = (int)number_or_zero(row, "ranks_per_node");
    request.cards_per_node = (int)number_or_zero(row, "cards_per_node");
    request.rates = (collective_rates){
        number_or_zero(row, "latency_s"),       number_or_zero(row, "bandwidth_Bps"),
        number_or_zero(row, "inner_latency_s"), number_or_zero(row, "inner_bandwidth_Bps"),
        number_or_zero(row, "reduce_rate_Bps"),
    };
    return request;
}

collective_plan collective_plan_of_row(const json_t *row)
{
    const collective_op *op = family_find(&collective_ops, row_text(row, "op"), NULL);
    collective_request request = collective_request_of_row(row);
    request.pieces = (int)row_number(row, "pieces_used");
    return collective_plan_of(
        op, family_find(registry_family(op->algorithms), row_text(row, "algorithm"), NULL), &request);
}
