/* An inner join by sorting both tables as one. All rows of a key meet on one worker, left before right, and
 * it writes every pair; so a dominant key loads that worker with the product of its two counts. */
#include "jobs/sample_sort.h"

static const double MOST_ANSWER_BYTES = 2e9;

static bool write_header(keyed_table *tables, G_GNUC_UNUSED const job_settings *settings, GString *out,
                         G_GNUC_UNUSED GError **error)
{
    csv_append_cell(out, tables[0].table->layout.names[tables[0].key]);
    records_append_names(&tables[0], true, out);
    records_append_names(&tables[1], true, out);
    return true;
}

static void write_payload(const keyed_table *table, size_t row, GString *out)
{
    records_append_cells(table, row, true, out);
    g_string_append_c(out, '\0');
}

static size_t count_left(const records *loaded, const handle *rows, size_t count)
{
    size_t left = 0;
    while (left < count && rows[left].row->origin < loaded->left_count)
        left++;
    return left;
}

static double answer_bytes(const records *loaded)
{
    size_t count;
    g_autofree handle *rows = records_sort(loaded->bytes->str, loaded->bytes->len, &count);
    double total = 0;
    for (size_t first = 0, end; first < count; first = end) {
        end = records_group_end(rows, first, count);
        size_t left = count_left(loaded, rows + first, end - first), right = end - first - left;
        for (size_t i = first; i < end; i++) {
            const record *row = rows[i].row;
            size_t payload = strlen(record_payload(row));
            total += (double)(i < first + left ? (strlen(row->key) + payload + 1) * right : payload * left);
        }
    }
    return total;
}

static void *load(const job_settings *settings, GPtrArray *notes, GError **error)
{
    return records_load(&(record_format){2, write_header, write_payload}, settings, notes, error);
}

static bool check(const job_settings *settings, const void *data, GError **error)
{
    double size_bytes = settings->wants_answer ? answer_bytes(data) : 0;
    if (size_bytes > MOST_ANSWER_BYTES)
        return fail_input(
            error,
            "the joined table would take %.3g GB, above the limit of %g GB; leave out --output to time it",
            size_bytes / 1e9, MOST_ANSWER_BYTES / 1e9);
    return sample_sort_check(settings, data, error);
}

static uint64_t answer(const records *loaded, const handle *rows, size_t count, GString *out)
{
    size_t left = count_left(loaded, rows, count);
    for (size_t i = 0; out && i < left; i++)
        for (size_t j = left; j < count; j++) {
            csv_append_cell(out, rows[i].row->key);
            g_string_append(out, record_payload(rows[i].row));
            g_string_append_c(g_string_append(out, record_payload(rows[j].row)), '\n');
        }
    return left * (count - left);
}

const job job_join = {
    .about = {"join", "pair the rows of two tables that have the same key", .reads = "data header key"},
    .load = load,
    .unload = records_free,
    .check = check,
    .body = sample_sort,
    .plans = sample_sort_plans,
    .assess = sample_sort_assess,
    .particulars = &(const sorting_job){.keeps_keys_together = true, .answer = answer},
};
