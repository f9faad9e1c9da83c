/* The table calls of the public API. */
#include "ps/worker.h"

gradlab_table *gradlab_open(gradlab_worker *worker, const char *name)
{
    return &worker->tables[ps_model_table(worker->model, name) - worker->model->tables];
}

static inline ps_row row_of(const gradlab_table *table, uint32_t row)
{
    const ps_table *stored = table->table;
    if (G_UNLIKELY(row >= stored->spec.rows))
        g_error("table '%s' has %u rows, so no row %u", stored->spec.name, stored->spec.rows, row);
    return (ps_row){stored->kind, stored->storage + row * stored->row_bytes, stored->spec.columns};
}

static inline void require_kind(const gradlab_table *table, bool sparse)
{
    if (G_UNLIKELY(table->table->kind->sparse != sparse))
        g_error("table '%s' is not %s", table->table->spec.name, sparse ? "sparse" : "dense");
}

static void require_column(const gradlab_table *table, uint32_t column)
{
    const ps_table_spec *spec = &table->table->spec;
    if (column >= spec->columns)
        g_error("table '%s' has %u columns, so no column %u", spec->name, spec->columns, column);
}

static void request(gradlab_table *table, const uint32_t *rows, size_t from, size_t count, ps_clock needed)
{
    ps_machine *machine = table->worker->machine;
    for (size_t i = from; i < count; i++) {
        row_of(table, rows ? rows[i] : i);
        ps_uplink_want(machine->client, table->table->first_id + (rows ? rows[i] : i), needed);
    }
    ps_uplink_post_pulls(machine->client, needed);
    ps_machine_flush(machine);
}

void gradlab_get_rows(gradlab_table *table, const uint32_t *rows, size_t count)
{
    if (!table->marks)
        return;
    gradlab_worker *worker = table->worker;
    ps_uplink *client = worker->machine->client;
    ps_clock needed = ps_worker_needed(worker);
    request(table, rows, 0, count, needed);
    for (size_t i = 0; i < count; i++) {
        uint32_t row = rows ? rows[i] : i, id = table->table->first_id + row;
        ps_clock complete;
        while ((complete = ps_uplink_complete(client, id)) < needed) {
            /* A pull from an earlier clock was still unanswered, and its reply has proved too old. */
            if (ps_uplink_want(client, id, needed) == PS_ASKED)
                request(table, rows, i, count, needed);
            else if (!ps_worker_wait(worker, "rows that need the others' clocks"))
                return;
        }
        worker->max_staleness = MAX(worker->max_staleness, client->clock - complete);
        table->marks[row].read = worker->marks.read;
    }
}

static inline ps_row readable(gradlab_table *table, uint32_t row)
{
    ps_row found = row_of(table, row);
    if (table->marks && table->marks[row].read != table->worker->marks.read)
        gradlab_get_rows(table, &row, 1);
    return found;
}

static inline ps_row writable(gradlab_table *table, uint32_t row)
{
    ps_row found = row_of(table, row);
    if (table->marks && table->marks[row].edited != table->worker->marks.edited) {
        ps_uplink_touch(table->worker->machine->client, table->table->first_id + row);
        table->marks[row].edited = table->worker->marks.edited;
    }
    return found;
}

double gradlab_get(gradlab_table *table, uint32_t row, uint32_t column)
{
    require_column(table, column);
    return table->table->kind->get(ps_row_cells(readable(table, row)), column);
}

void gradlab_inc(gradlab_table *table, uint32_t row, uint32_t column, double delta)
{
    require_column(table, column);
    table->table->kind->inc(writable(table, row), column, delta);
}

const void *gradlab_get_row(gradlab_table *table, uint32_t row)
{
    require_kind(table, false);
    return readable(table, row).storage;
}

void gradlab_inc_row(gradlab_table *table, uint32_t row, const void *deltas)
{
    require_kind(table, false);
    table->table->kind->add(writable(table, row), (ps_cells){deltas, table->table->spec.columns});
}

void *gradlab_edit_row(gradlab_table *table, uint32_t row)
{
    require_kind(table, false);
    readable(table, row);
    return writable(table, row).storage;
}

const void *gradlab_get_table(gradlab_table *table)
{
    require_kind(table, false);
    if (table->whole.read != table->worker->marks.read)
        gradlab_get_rows(table, NULL, table->table->spec.rows);
    table->whole.read = table->worker->marks.read;
    return table->table->storage;
}

void *gradlab_edit_table(gradlab_table *table)
{
    gradlab_get_table(table);
    if (table->marks && table->whole.edited != table->worker->marks.edited)
        for (uint32_t row = 0; row < table->table->spec.rows; row++)
            writable(table, row);
    table->whole.edited = table->worker->marks.edited;
    return table->table->storage;
}

const gradlab_entry *gradlab_get_entries(gradlab_table *table, uint32_t row, uint32_t *count)
{
    require_kind(table, true);
    ps_cells entries = ps_row_cells(readable(table, row));
    *count = entries.count;
    return entries.data;
}

void gradlab_inc_entries(gradlab_table *table, uint32_t row, const gradlab_entry *deltas, uint32_t count)
{
    require_kind(table, true);
    ps_cells entries = {deltas, count};
    if (!ps_entries_are_valid(entries, table->table->spec.columns))
        g_error("entries for table '%s' must have rising columns below %u", table->table->spec.name,
                table->table->spec.columns);
    table->table->kind->add(writable(table, row), entries);
}

void gradlab_weigh(gradlab_table *table, double weight)
{
    require_kind(table, false);
    if (table->marks)
        table->worker->machine->client->weights[table - table->worker->tables] = weight;
}
