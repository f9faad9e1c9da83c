/* A model is a list of tables, or one server's shard of them. Rows are numbered through all tables in turn,
 * and row `id` belongs to shard `id % shards`. Cells start at 0, and memory is touched only where rows are
 * used. */
#pragma once

#include "ps/tables/row.h"

typedef struct {
    const char *name; /* borrowed */
    gradlab_row_kind kind;
    uint32_t rows, columns;
} ps_table_spec;

typedef struct {
    ps_table_spec spec;
    const ps_kind *kind;
    uint32_t first_id;
    size_t row_bytes;
    char *storage; /* starts on a cache line, inside `allocation` */
    void *allocation;
} ps_table;

typedef struct ps_model {
    uint32_t rows; /* in all tables and all shards */
    uint32_t shard, shards;
    int table_count;
    ps_table tables[];
} ps_model;

/* What a row takes, without the entries of a sparse one. */
size_t ps_row_storage_bytes(const ps_table_spec *spec);

ps_model *ps_model_new(const ps_table_spec *specs, int count);
/* An empty model with the same tables. */
ps_model *ps_model_like(const ps_model *model, uint32_t shard, uint32_t shards);
/* One shard of a whole model; 0 of 1 is all of it. */
ps_model *ps_model_copy(const ps_model *model, uint32_t shard, uint32_t shards);
/* Overwrites the rows that `model` holds with those of a whole one. */
void ps_model_assign(ps_model *model, const ps_model *whole);
void ps_model_free(ps_model *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ps_model, ps_model_free)

static inline const ps_table *ps_model_table_of(const ps_model *model, uint32_t id)
{
    const ps_table *table = &model->tables[model->table_count - 1];
    while (table->first_id > id)
        table--;
    return table;
}

static inline ps_row ps_model_row(const ps_model *model, uint32_t id)
{
    const ps_table *table = ps_model_table_of(model, id);
    return (ps_row){table->kind, table->storage + (id - table->first_id) / model->shards * table->row_bytes,
                    table->spec.columns};
}

/* How many of the table's rows a shard has room for. */
static inline size_t ps_table_rows_held(const ps_table *table, uint32_t shards)
{
    return (table->spec.rows + shards - 1) / shards;
}

/* Rows held are numbered densely as slots, for arrays beside the model. */
static inline uint32_t ps_model_slot(const ps_model *model, uint32_t id)
{
    return id / model->shards;
}

static inline size_t ps_model_slots(const ps_model *model)
{
    return (size_t)model->rows / model->shards + 1;
}

static inline bool ps_model_holds(const ps_model *model, uint32_t id)
{
    return id < model->rows && id % model->shards == model->shard;
}

/* Takes the next row of a message. False at its end, or with the reader broken if the row is not this
 * model's. */
static inline bool ps_model_next_row(const ps_model *model, wire_reader *reader, uint32_t *id,
                                     ps_cells *cells)
{
    if (!reader->left)
        return false;
    *id = wire_get_u32(reader);
    if (!ps_model_holds(model, *id))
        return wire_reject(reader);
    const ps_table *table = ps_model_table_of(model, *id);
    cells->count = table->kind->sparse ? wire_get_u32(reader) : table->spec.columns;
    cells->data = wire_take(reader, cells->count * table->kind->cell_bytes);
    if (!cells->data || (table->kind->sparse && !ps_entries_are_valid(*cells, table->spec.columns)))
        return wire_reject(reader);
    return true;
}

/* Writes the rows held, as a block. NULL has none. */
void ps_model_put_block(wire_writer *writer, const ps_model *model);
/* Overwrites the rows that the reader has. False if it is malformed. */
bool ps_model_read(ps_model *model, wire_reader reader);
