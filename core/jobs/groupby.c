/* Count, sum, minimum, maximum and mean by key. Each worker combines its own rows first and sends one a key,
 * so a dominant key costs no imbalance. As in SQL, missing values are counted as rows and otherwise skipped.
 */
#include "data/formula.h"
#include "jobs/sample_sort.h"
#include "jobs/total.h"

#include <math.h>

typedef struct __attribute__((packed)) {
    uint32_t values;
    total sum;
    double least, most;
} summary;

/* A record's payload, with a summary for each column of values. */
typedef struct __attribute__((packed)) {
    uint32_t rows, columns;
    summary summaries[];
} group;

static bool write_header(keyed_table *table, const job_settings *settings, GString *out, GError **error)
{
    const csv_layout *layout = &table->table->layout;
    int chosen = settings->value ? csv_find_numbers(table->table, settings->value, error) : -1, columns = 0;
    if (settings->value && chosen < 0)
        return false;
    for (int i = 0; i < (int)layout->columns && !settings->value; i++)
        if (i != table->key && !table->numeric[i] && !csv_check_not_disguised(table->table, i, error))
            return false;
    for (int i = 0; i < (int)layout->columns; i++)
        columns += table->numeric[i] &=
            settings->value ? i == chosen : i != table->key && !formula_is_row_names(layout->names[i]);
    csv_append_cell(out, layout->names[table->key]);
    g_string_append(out, ",count");
    for (size_t i = 0; i < layout->columns; i++)
        for (const char **name = (const char *[]){"sum", "min", "max", "mean", NULL};
             table->numeric[i] && *name; name++) {
            g_autofree char *qualified = g_strconcat(layout->names[i], "_", *name, NULL);
            csv_append_cell(g_string_append_c(out, ','), columns > 1 ? qualified : *name);
        }
    return true;
}

static void write_payload(const keyed_table *table, size_t row, GString *out)
{
    size_t start = out->len;
    g_string_append_len(out, (const char *)&(group){.rows = 1}, sizeof(group));
    for (size_t column = 0; column < table->table->layout.columns; column++) {
        if (!table->numeric[column])
            continue;
        double value;
        summary one = {0, {0}, NAN, NAN};
        if (csv_number(&table->table->layout, csv_cell(table->table, row, column), &value))
            one = (summary){1, {value}, value, value};
        g_string_append_len(out, (const char *)&one, sizeof one);
        ((group *)(out->str + start))->columns++;
    }
}

static void *load(const job_settings *settings, GPtrArray *notes, GError **error)
{
    return records_load(&(record_format){1, write_header, write_payload}, settings, notes, error);
}

/* Adds all rows after the first to a copy of the first. */
static void merge(record *into, const handle *rows, size_t count)
{
    group *whole = (group *)record_payload(into);
    for (size_t i = 1; i < count; i++) {
        const group *part = (const group *)record_payload(rows[i].row);
        whole->rows += part->rows;
        for (uint32_t column = 0; column < whole->columns; column++) {
            summary a = whole->summaries[column], b = part->summaries[column];
            whole->summaries[column] = (summary){a.values + b.values, total_add(a.sum, b.sum),
                                                 fmin(a.least, b.least), fmax(a.most, b.most)};
        }
    }
}

static void combine(const handle *rows, size_t count, GString *out)
{
    for (size_t first = 0, end; first < count; first = end) {
        end = records_group_end(rows, first, count);
        size_t start = out->len;
        g_string_append_len(out, (const char *)rows[first].row, rows[first].row->size_bytes);
        merge((record *)(out->str + start), rows + first, end - first);
    }
}

static uint64_t answer(G_GNUC_UNUSED const records *loaded, const handle *rows, size_t count, GString *out)
{
    if (!out)
        return 1;
    g_autofree record *merged = g_memdup2(rows->row, rows->row->size_bytes);
    merge(merged, rows, count);
    const group *whole = (const group *)record_payload(merged);
    csv_append_cell(out, merged->key);
    job_append_number(g_string_append_c(out, ','), whole->rows);
    for (uint32_t column = 0; column < whole->columns; column++) {
        summary each = whole->summaries[column];
        double sum = each.values ? total_value(each.sum) : NAN,
               figures[] = {sum, each.least, each.most, sum / each.values};
        for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
            job_append_number(g_string_append_c(out, ','), figures[i]);
    }
    g_string_append_c(out, '\n');
    return 1;
}

const job job_groupby = {
    .about = {"groupby", "count, sum, minimum, maximum and mean for each key of a table",
              .reads = "data header key value"},
    .load = load,
    .unload = records_free,
    .check = sample_sort_check,
    .body = sample_sort,
    .plans = sample_sort_plans,
    .assess = sample_sort_assess,
    .particulars = &(const sorting_job){.keeps_keys_together = true, .combine = combine, .answer = answer},
};
