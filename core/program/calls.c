/* The calls of gradlab.h. */
#include "program/program.h"
#include "ps/keys/requests.h"
#include "training/monitor.h"

static const program_value *value_of(const char *call, const gradlab_run *run, const char *option,
                                     bool as_text)
{
    misuse_if_null_in(call, run);
    misuse_if_null_in(call, option);
    for (int i = 0; i < GRADLAB_MOST_OPTIONS && run->program->options[i].name; i++)
        if (g_str_equal(run->program->options[i].name, option) && as_text == (run->values[i].text != NULL))
            return &run->values[i];
    misuse_in(call, "found no %s option '%s' among the program's", as_text ? "text" : "numeric", option);
}

double gradlab_number(const gradlab_run *run, const char *option)
{
    return value_of(__func__, run, option, false)->number;
}

const char *gradlab_text(const gradlab_run *run, const char *option)
{
    return value_of(__func__, run, option, true)->text;
}

uint64_t gradlab_seed(const gradlab_run *run)
{
    misuse_if_null(run);
    return run->seed;
}

const void *gradlab_shared(const gradlab_run *run)
{
    misuse_if_null(run);
    return run->shared;
}

gradlab_lines gradlab_data(const gradlab_run *run)
{
    misuse_if_null(run);
    return run->data;
}

static void require_setup(const char *call, const gradlab_run *run)
{
    misuse_if_null_in(call, run);
    if (run->job)
        misuse_in(call, "can be called only in `setup`");
}

/* The workers of methods and workloads have no program behind them. */
static program_worker *program_of(const char *call, const gradlab_worker *worker)
{
    ps_worker_require_work(call, worker);
    if (!worker->program)
        misuse_in(call, "can be called only in a program's `work`");
    return worker->program;
}

void gradlab_refuse(gradlab_run *run, const char *format, ...)
{
    require_setup(__func__, run);
    misuse_if_null(format);
    va_list arguments;
    va_start(arguments, format);
    if (!run->refusal)
        run->refusal = g_error_new_valist(FAULT_DOMAIN, FAULT_INPUT, format, arguments);
    va_end(arguments);
}

void gradlab_declare(gradlab_run *run, const char *table, gradlab_row_kind kind, uint32_t rows,
                     uint32_t columns, const void *initial)
{
    require_setup(__func__, run);
    misuse_if_null(table);
    enum { MOST_ROWS = 100000000 };
    training_layout *layout = &run->layout;
    if (layout->table_count == TRAINING_MOST_TABLES || rows > MOST_ROWS || !columns ||
        kind > GRADLAB_SPARSE || (initial && kind == GRADLAB_SPARSE)) {
        gradlab_refuse(
            run,
            "cannot declare table '%s': a program has up to %d tables, each of up to %d rows and at "
            "least one column, and a sparse one starts empty",
            table, TRAINING_MOST_TABLES, MOST_ROWS);
        return;
    }
    for (int i = 0; i < layout->table_count; i++)
        if (g_str_equal(layout->tables[i].name, table))
            gradlab_refuse(run, "table '%s' is declared twice", table);
    run->initial[layout->table_count] = initial;
    layout->tables[layout->table_count++] = (ps_table_spec){g_intern_string(table), kind, rows, columns};
}

void gradlab_declare_samples(gradlab_run *run, uint64_t samples)
{
    require_setup(__func__, run);
    run->base.samples = samples;
}

static gradlab_lines charge_for(gradlab_worker *worker, gradlab_lines share)
{
    size_t size_bytes = 0;
    for (size_t i = 0; i < share.count; i++)
        size_bytes += strlen(share.lines[i]);
    gradlab_compute(worker, (double)size_bytes);
    return share;
}

gradlab_lines gradlab_load(gradlab_worker *worker)
{
    gradlab_lines all = program_of(__func__, worker)->run->data;
    size_t index = gradlab_worker_index(worker), first = all.count * index / worker->count;
    return charge_for(worker,
                      (gradlab_lines){all.lines + first, all.count * (index + 1) / worker->count - first});
}

gradlab_lines gradlab_load_by_field(gradlab_worker *worker, int field)
{
    static const char separators[] = " \t,";
    const program_worker *own = program_of(__func__, worker);
    if (field < 0)
        misuse("was given field %d, but fields count from 0", field);
    GPtrArray *mine = g_ptr_array_new();
    g_autoptr(GString) key = g_string_new(NULL);
    for (size_t i = 0; i < own->run->data.count; i++) {
        const char *line = own->run->data.lines[i], *at = line + strspn(line, separators);
        for (int skipped = 0; skipped < field && *at; skipped++) {
            at += strcspn(at, separators);
            at += strspn(at, separators);
        }
        g_string_append_len(g_string_truncate(key, 0), at, (gssize)strcspn(at, separators));
        if (kv_server_of(key->str, worker->count) == gradlab_worker_index(worker))
            g_ptr_array_add(mine, (char *)line);
    }
    gradlab_lines share = {(const char *const *)mine->pdata, mine->len};
    g_ptr_array_add(own->loaded, g_ptr_array_free(mine, false));
    return charge_for(worker, share);
}

void gradlab_allreduce(gradlab_worker *worker, void *data, size_t count, const gradlab_reduction *reduction)
{
    program_worker *own = program_of(__func__, worker);
    misuse_if_null(reduction);
    if (count)
        misuse_if_null(data);
    const training *job = own->run->job;
    /* A rank in a collective takes no messages, so nobody may still need it. */
    if (job->servers.colocated || ps_has_tree(&job->servers))
        gradlab_barrier(worker);
    collective_request request = training_collective(&job->settings, worker->count);
    request.count = count;
    request.reduction = reduction;
    request.flops_per_element = 1;
    collective_plan plan;
    GError *error = NULL;
    if (!collective_plan_init(&plan, &collective_allreduce, NULL, &request, &error))
        misuse("failed: %s", error->message);
    collective_run(&plan, worker->net, data, &own->scratch);
    gradlab_compute(worker, 0);
}

static void send_note(gradlab_worker *worker, uint32_t kind, const double *value, const char *text)
{
    g_auto(wire_writer) note = {0};
    wire_put_u32(&note, kind);
    wire_put(&note, value, value ? sizeof *value : 0);
    wire_put(&note, text, strlen(text));
    monitor_send_note(worker->net, &note);
}

void gradlab_print(gradlab_worker *worker, const char *format, ...)
{
    program_of(__func__, worker);
    misuse_if_null(format);
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    send_note(worker, PROGRAM_PRINTS, NULL, text);
}

void gradlab_report(gradlab_worker *worker, const char *field, double value)
{
    program_of(__func__, worker);
    misuse_if_null(field);
    send_note(worker, PROGRAM_REPORTS, &value, field);
}

void gradlab_dump(gradlab_table *table)
{
    misuse_if_null(table);
    program_of(__func__, table->worker);
    const ps_table_spec *spec = &table->table->spec;
    gradlab_get_rows(table, NULL, spec->rows);
    gradlab_print(table->worker, "row,column,value\n");
    for (uint32_t row = 0; row < spec->rows; row++) {
        uint32_t count = spec->columns;
        const gradlab_entry *entries =
            spec->kind == GRADLAB_SPARSE ? gradlab_get_entries(table, row, &count) : NULL;
        for (uint32_t i = 0; i < count; i++) {
            uint32_t column = entries ? entries[i].column : i;
            gradlab_print(table->worker, "%u,%u,%.*g\n", row, column, spec->kind == GRADLAB_DOUBLES ? 17 : 9,
                          gradlab_get(table, row, column));
        }
    }
}
