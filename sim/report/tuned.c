#include "report/tuned.h"

#include "lab/store/row.h"

static field_list axes_where(const results *from, bool tuned)
{
    field_list found = {0};
    for (size_t i = 0; i < from->axes.count; i++)
        if (from->axes.items[i]->tuned == tuned)
            field_list_add(&found, from->axes.items[i]);
    return found;
}

static row_groups rivals_of(results *from)
{
    field_list keys = axes_where(from, false);
    return runs_grouped(from, from->runs.all, &keys);
}

row_set tuned_runs(results *from)
{
    const field *mark = results_field(from, &from->runs, "tuned", NULL);
    if (!mark)
        return from->runs.all;
    row_groups rivals = rivals_of(from);
    row_set chosen = {results_new(from, size_t, from->runs.all.count), 0};
    for (size_t r = 0; r < rivals.count; r++)
        for (size_t i = 0; i < rivals.items[r].count; i++)
            if (g_str_equal(mark->texts[rivals.items[r].rows[i]], "yes"))
                chosen.rows[chosen.count++] = rivals.items[r].rows[i];
    return chosen;
}

/* Gives every run the number of trials that its rival had. */
static void add_trial_counts(results *from)
{
    const field *number = results_field(from, &from->runs, "trial", NULL);
    field_list choice = number ? (field_list){{number}, 1} : axes_where(from, true);
    field *counts = results_add_field(from, &from->runs, "trials", UNIT_NONE);
    counts->has_numbers = counts->swept = true;
    row_groups rivals = rivals_of(from);
    for (size_t r = 0; r < rivals.count; r++) {
        size_t count = runs_grouped(from, rivals.items[r], &choice).count;
        for (size_t i = 0; i < rivals.items[r].count; i++) {
            counts->numbers[rivals.items[r].rows[i]] = (double)count;
            counts->texts[rivals.items[r].rows[i]] = results_printf(from, "%zu", count);
        }
    }
}

static json_t *names_of(field_list fields)
{
    json_t *names = json_array();
    for (size_t i = 0; i < fields.count; i++)
        texts_add_once(names, fields.items[i]->name);
    return names;
}

report_table *tuned_table(results *from)
{
    const json_t *tune = json_object_get(from->manifest, "tune");
    const char *by = row_text(tune, "by");
    const field *result = by ? results_field(from, &from->runs, by, NULL) : NULL;
    if (!result || !results_field(from, &from->runs, "tuned", NULL))
        return NULL;
    add_trial_counts(from);
    json_t *values = names_of(axes_where(from, true));
    texts_add_once(values, by);
    texts_add_once(values, "trials");
    json_auto_t *declared = json_pack("{so so}", "by", names_of(axes_where(from, false)), "values", values);
    report_table *table = table_make(from, declared, NULL);
    table->title =
        results_printf(from, "Tuned for the %s %s",
                       g_strcmp0(row_text(tune, "best"), "most") == 0 ? "highest" : "lowest", result->label);
    return table;
}
