/* Each worker adds n/p numbers, and a reduce adds the p results. The work is T1 = n - 1 additions and the
 * depth ceil(log2 n), so Brent's theorem puts the time between T1/p and T1/p + depth. It counts no
 * communication: on a cluster the lower bound stands and the upper one need not. */
#include "collectives/algorithm.h"
#include "data/formula.h"
#include "jobs/job.h"
#include "jobs/total.h"

#include <math.h>

/* Without a file the numbers are 1 to `count`, and take no memory. */
typedef struct {
    bool from_file;
    size_t count;
    double values[];
} numbers;

static int only_numeric_column(const csv_table *table, GError **error)
{
    for (size_t i = 0; i < table->layout.columns; i++)
        if (!csv_check_not_disguised(table, i, error))
            return -1;
    int column = -1, candidates = 0;
    for (size_t i = 0; i < table->layout.columns; i++)
        if (!formula_is_row_names(table->layout.names[i]) && csv_first_text(table, i) == table->rows) {
            column = (int)i;
            candidates++;
        }
    if (candidates == 1)
        return column;
    fail_input(error, "%s has %d columns of numbers; name the one to add with --key", table->layout.source,
               candidates);
    return -1;
}

static void *load(const job_settings *settings, GPtrArray *notes, GError **error)
{
    if (!settings->sources || !settings->sources[0])
        return g_new0(numbers, 1);
    if (settings->sources[1]) {
        fail_input(error, "this job takes --data only once");
        return NULL;
    }
    const char *name = settings->value ? settings->value : settings->key;
    g_autoptr(csv_table) table = csv_read(settings->sources[0], (csv_hints){settings->header, name}, error);
    if (!table || !csv_check_no_summary(table, error))
        return NULL;
    csv_note_layout(&table->layout, notes);
    csv_note_stray_text(table, notes);
    int column = name ? csv_find_numbers(table, name, error) : only_numeric_column(table, error);
    if (column < 0)
        return NULL;
    numbers *self = g_malloc(sizeof *self + table->rows * sizeof(double));
    *self = (numbers){.from_file = true};
    for (size_t row = 0; row < table->rows; row++)
        self->count += csv_number(&table->layout, csv_cell(table, row, column), &self->values[self->count]);
    return self;
}

static size_t count_of(const job_run *run)
{
    const numbers *loaded = run->data;
    return loaded->from_file ? loaded->count : (size_t)run->settings->count;
}

static collective_plan plan_reduce(const job_settings *settings)
{
    return job_plan(
        settings, &collective_reduce, settings->reduce,
        (collective_request){.count = 1, .reduction = &gradlab_sum_double, .flops_per_element = 1});
}

static int plans(const job_run *run, collective_plan plans[JOB_MOST_PLANS])
{
    plans[0] = plan_reduce(run->settings);
    return 1;
}

static void body(net *self, const job_run *run)
{
    const numbers *loaded = run->data;
    size_t count = count_of(run), start = count * self->rank / self->size,
           end = count * (self->rank + 1) / self->size;
    total own = {0};
    for (size_t i = start; i < end; i++)
        own = total_add(own, (total){loaded->from_file ? loaded->values[i] : (double)i + 1});
    net_compute(self, (double)MAX(end - start, 1) - 1);
    double sum = total_value(own);
    collective_plan plan = plan_reduce(run->settings);
    g_auto(collective_scratch) scratch = {0};
    collective_run(&plan, self, &sum, &scratch);
    g_autoptr(GString) text = g_string_new(NULL);
    if (self->rank == 0) {
        g_string_printf(text, "count,sum\n%zu,", count);
        job_append_number(text, sum);
        g_string_append_c(text, '\n');
    }
    job_report(self, run, (double)(end - start), self->rank == 0, text);
}

static void assess(const job_run *run, json_t *row)
{
    const job_settings *settings = run->settings;
    double n = (double)MAX(count_of(run), 1), p = settings->workers, speed_flops = settings->speed_flops;
    collective_rates rates = settings->rates;
    rates.reduce_rate_Bps = sizeof(double) * speed_flops;
    collective_plan plan = plan_reduce(settings);
    json_object_set_new(row, "input_rows", json_integer((json_int_t)count_of(run)));
    json_object_set_new(row, "model_s",
                        json_real((ceil(n / p) - 1) / speed_flops + collective_model(&plan, &rates).total_s));
    if (count_of(run) % settings->workers)
        json_object_set_new(row, "model_caveat", json_string("the workers' shares differ"));
    json_object_set_new(row, "lower_bound_s", json_real((n - 1) / p / speed_flops));
    json_object_set_new(row, "upper_bound_s", json_real(((n - 1) / p + ceil(log2(n))) / speed_flops));
}

const job job_sum = {
    .about = {"sum", "add a column of numbers, beside Brent's bounds",
              .reads = "data header key value count algorithm"},
    .load = load,
    .unload = g_free,
    .body = body,
    .plans = plans,
    .assess = assess,
};
