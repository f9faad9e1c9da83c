/* A stable sort. Rows with one key may be spread over workers, so a dominant key costs no imbalance. */
#include "jobs/sample_sort.h"

static bool write_header(keyed_table *tables, G_GNUC_UNUSED const job_settings *settings, GString *out,
                         GError **error)
{
    records_append_names(tables, false, out);
    return csv_check_not_disguised(tables->table, tables->key, error);
}

static void write_payload(const keyed_table *table, size_t row, GString *out)
{
    records_append_cells(table, row, false, out);
    g_string_append_c(out, '\0');
}

static void *load(const job_settings *settings, GPtrArray *notes, GError **error)
{
    return records_load(&(record_format){1, write_header, write_payload}, settings, notes, error);
}

static uint64_t answer(G_GNUC_UNUSED const records *loaded, const handle *rows, size_t count, GString *out)
{
    for (size_t i = 0; out && i < count; i++)
        g_string_append_c(g_string_append(out, record_payload(rows[i].row)), '\n');
    return count;
}

const job job_sort = {
    .about = {"sort", "order the rows of a table by a key", .reads = "data header key"},
    .load = load,
    .unload = records_free,
    .check = sample_sort_check,
    .body = sample_sort,
    .plans = sample_sort_plans,
    .assess = sample_sort_assess,
    .particulars = &(const sorting_job){.answer = answer},
};
