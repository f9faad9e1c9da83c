#include "ps/tables/optimizer.h"

struct ps_optimizer {
    const ps_rule *rule;
    double reach;
    ps_model *values, *memory;
    /* A rule that revises ends each cell's memory with the sum of its updates. This is, for each child, the
     * part of that sum which the child knows. */
    GPtrArray *known;
};

static ps_model *doubles_beside(const ps_model *model, uint32_t per_cell)
{
    g_autofree ps_table_spec *specs = g_new(ps_table_spec, model->table_count);
    for (int i = 0; i < model->table_count; i++) {
        specs[i] = model->tables[i].spec;
        specs[i].columns *= model->tables[i].kind->sparse ? 0 : per_cell;
        specs[i].kind = GRADLAB_DOUBLES;
    }
    g_autoptr(ps_model) whole = ps_model_new(specs, model->table_count);
    return ps_model_like(whole, model->shard, model->shards);
}

ps_model *ps_optimizer_memory_for(const ps_rule *rule, const ps_model *model)
{
    return doubles_beside(model, rule->memory + rule->revises);
}

ps_optimizer *ps_optimizer_new(const ps_rule *rule, double reach, ps_model *values, const ps_model *memory,
                               int children)
{
    ps_optimizer *optimizer = g_new0(ps_optimizer, 1);
    *optimizer = (ps_optimizer){.rule = rule, .reach = reach, .values = values};
    optimizer->memory =
        memory ? ps_model_copy(memory, values->shard, values->shards) : ps_optimizer_memory_for(rule, values);
    optimizer->known = g_ptr_array_new_with_free_func((GDestroyNotify)ps_model_free);
    for (int child = 0; rule->revises && child < children; child++)
        g_ptr_array_add(optimizer->known, doubles_beside(values, 1));
    return optimizer;
}

void ps_optimizer_free(ps_optimizer *optimizer)
{
    ps_model_free(optimizer->memory);
    g_ptr_array_unref(optimizer->known);
    g_free(optimizer);
}

const ps_model *ps_optimizer_memory(const ps_optimizer *optimizer)
{
    return optimizer->memory;
}

double ps_optimizer_apply(ps_optimizer *optimizer, int child, uint32_t id, ps_cells deltas)
{
    const ps_rule *rule = optimizer->rule;
    ps_row row = ps_model_row(optimizer->values, id);
    double *memory = ps_model_row(optimizer->memory, id).storage;
    double *known = rule->revises ? ps_model_row(optimizer->known->pdata[child], id).storage : NULL;
    for (uint32_t column = 0; column < deltas.count; column++, memory += rule->memory + rule->revises) {
        double delta = row.kind->get(deltas, column), missed = 0;
        if (known) {
            missed = memory[rule->memory] - known[column];
            memory[rule->memory] += delta;
            known[column] += delta;
        }
        row.kind->inc(row, column, rule->change(delta, missed, optimizer->reach, memory));
    }
    return rule->flops_per_cell * deltas.count;
}

void ps_optimizer_sent(ps_optimizer *optimizer, int child, uint32_t id)
{
    if (!optimizer->rule->revises)
        return;
    ps_row known = ps_model_row(optimizer->known->pdata[child], id);
    const double *memory = ps_model_row(optimizer->memory, id).storage;
    size_t stride = optimizer->rule->memory + 1;
    for (size_t column = 0; column < known.columns; column++)
        ((double *)known.storage)[column] = memory[column * stride + stride - 1];
}
