#include "ps/tables/model.h"

#include "support/simd.h"

static const ps_kind *const kinds[] = {
    [GRADLAB_DOUBLES] = &ps_doubles, [GRADLAB_FLOATS] = &ps_floats, [GRADLAB_SPARSE] = &ps_sparse};

size_t ps_row_storage_bytes(const ps_table_spec *spec)
{
    return kinds[spec->kind]->sparse ? sizeof(ps_sparse_row) : spec->columns * kinds[spec->kind]->cell_bytes;
}

static ps_model *allocate(int table_count, uint32_t shard, uint32_t shards)
{
    ps_model *model = g_malloc0(sizeof *model + table_count * sizeof(ps_table));
    model->shard = shard;
    model->shards = shards;
    return model;
}

static void add_table(ps_model *model, ps_table_spec spec)
{
    g_assert(spec.rows < UINT32_MAX / 2 - model->rows);
    ps_table *table = &model->tables[model->table_count++];
    *table = (ps_table){.spec = spec, .kind = kinds[spec.kind], .first_id = model->rows};
    table->row_bytes = ps_row_storage_bytes(&spec);
    /* An aligned allocator would touch every page to zero it. */
    table->allocation =
        g_malloc0(ps_table_rows_held(table, model->shards) * table->row_bytes + CACHE_LINE_BYTES);
    table->storage = (char *)table->allocation + -(uintptr_t)table->allocation % CACHE_LINE_BYTES;
    model->rows += spec.rows;
}

ps_model *ps_model_new(const ps_table_spec *specs, int count)
{
    ps_model *model = allocate(count, 0, 1);
    for (int i = 0; i < count; i++)
        add_table(model, specs[i]);
    return model;
}

ps_model *ps_model_like(const ps_model *model, uint32_t shard, uint32_t shards)
{
    ps_model *like = allocate(model->table_count, shard, shards);
    for (int i = 0; i < model->table_count; i++)
        add_table(like, model->tables[i].spec);
    return like;
}

ps_model *ps_model_copy(const ps_model *model, uint32_t shard, uint32_t shards)
{
    ps_model *copy = ps_model_like(model, shard, shards);
    ps_model_assign(copy, model);
    return copy;
}

void ps_model_assign(ps_model *model, const ps_model *whole)
{
    for (uint32_t id = model->shard; id < model->rows; id += model->shards)
        ps_row_assign(ps_model_row(model, id), ps_row_cells(ps_model_row(whole, id)));
}

void ps_model_free(ps_model *model)
{
    for (int i = 0; model && i < model->table_count; i++) {
        const ps_table *table = &model->tables[i];
        for (size_t row = 0; table->kind->sparse && row < ps_table_rows_held(table, model->shards); row++)
            g_free(((ps_sparse_row *)table->storage)[row].entries);
        g_free(table->allocation);
    }
    g_free(model);
}

void ps_model_put_block(wire_writer *writer, const ps_model *model)
{
    size_t begun = wire_begin_block(writer);
    for (uint32_t id = model ? model->shard : 0; model && id < model->rows; id += model->shards)
        ps_row_write(writer, id, ps_model_row(model, id));
    wire_end_block(writer, begun);
}

bool ps_model_read(ps_model *model, wire_reader reader)
{
    uint32_t id;
    ps_cells cells;
    while (ps_model_next_row(model, &reader, &id, &cells))
        ps_row_assign(ps_model_row(model, id), cells);
    return !reader.broken;
}
