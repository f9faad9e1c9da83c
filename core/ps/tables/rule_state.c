#include "ps/tables/rule_state.h"

#include "model/state.h"

/* The table's branch of a server's state, with that row selected. */
static gradlab_state *state_of_row(gradlab_state *server, uint32_t servers, const ps_table *table,
                                   uint32_t row)
{
    gradlab_state *state = state_branch(server, table->spec.name);
    state_select_row(state, row / servers, ps_table_rows_held(table, servers));
    return state;
}

static bool has_otherwise(const gradlab_state *state, const gradlab_tensor *like, size_t count)
{
    gradlab_tensor vector;
    for (size_t i = 0; state_vector_at(state, i, &vector); i++)
        if (g_str_equal(vector.name, like->name))
            return vector.kind != like->kind || vector.count != count;
    return false;
}

static bool deal_vector(const ps_table *table, const gradlab_tensor *vector, uint32_t shard, uint32_t shards,
                        const GPtrArray *to)
{
    size_t rows = ps_table_rows_held(table, shards);
    if (!rows || vector->count % rows)
        return false;
    size_t count = vector->count / rows, row_bytes = count * gradlab_cell_bytes(vector->kind);
    for (uint32_t row = (shard + shards - table->first_id % shards) % shards; count && row < table->spec.rows;
         row += shards) {
        gradlab_state *state =
            state_of_row(to->pdata[(table->first_id + row) % to->len], to->len, table, row);
        if (has_otherwise(state, vector, count * ps_table_rows_held(table, to->len)))
            return false;
        memcpy(gradlab_remember(state, vector->name, vector->kind, count).cells,
               (char *)vector->cells + row / shards * row_bytes, row_bytes);
    }
    return true;
}

GPtrArray *ps_rule_states_new(uint32_t servers)
{
    GPtrArray *states = g_ptr_array_new_with_free_func((GDestroyNotify)state_free);
    while (states->len < servers)
        g_ptr_array_add(states, state_new());
    return states;
}

GPtrArray *ps_rule_state_reshard(const ps_model *model, const GPtrArray *states, uint32_t servers)
{
    g_autoptr(GPtrArray) dealt = ps_rule_states_new(servers);
    gradlab_tensor vector;
    for (const ps_table *table = model->tables; table < model->tables + model->table_count; table++)
        for (uint32_t shard = 0; shard < states->len; shard++) {
            const gradlab_state *state = state_branch(states->pdata[shard], table->spec.name);
            for (size_t i = 0; state_vector_at(state, i, &vector); i++)
                if (!deal_vector(table, &vector, shard, states->len, dealt))
                    return NULL;
        }
    return g_steal_pointer(&dealt);
}
