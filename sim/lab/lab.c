#include "lab/lab.h"

#include "lab/idle.h"
#include "lab/progress.h"
#include "lab/runner.h"

#include <sched.h>
#include <stdio.h>

typedef struct {
    void *value;
    GDestroyNotify destroy;
} loaded_input;

static void unload(void *pointer)
{
    loaded_input *input = pointer;
    if (input->destroy)
        input->destroy(input->value);
    g_free(input);
}

/* Those that a batch scheduler or taskset leaves to this process, which g_get_num_processors ignores. */
static int usable_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : (int)g_get_num_processors();
}

lab *lab_new(const cluster *on)
{
    lab *self = g_new(lab, 1);
    *self = (lab){
        .cluster = on,
        .jobs = usable_cores(),
        .cores = usable_cores(),
        .idle = json_object(),
        .memory = memory_limits_read(),
        .quiet = !on->is_leader(),
        .loaded = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, unload),
        .told = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    return self;
}

void lab_free(lab *self)
{
    g_hash_table_unref(self->loaded);
    g_hash_table_unref(self->told);
    json_decref(self->idle);
    g_free(self);
}

void lab_tell(lab *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *note = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (g_hash_table_add(self->told, note) && !self->quiet) {
        progress_erase();
        fprintf(stderr, "note: %s\n", note);
    }
}

void *lab_load(lab *self, const char *key, void *(*load)(const void *context, GError **error),
               const void *context, GDestroyNotify destroy, GError **error)
{
    const loaded_input *known = g_hash_table_lookup(self->loaded, key);
    if (known)
        return known->value;
    loaded_input input = {load(context, error), destroy};
    if (input.value)
        g_hash_table_insert(self->loaded, g_strdup(key), g_memdup2(&input, sizeof input));
    return input.value;
}

static bool collect_row(void *rows, const trial *run, const char *text, G_GNUC_UNUSED GError **error)
{
    g_autoptr(json_t) record = json_loads(text, 0, NULL);
    json_t *row = json_object_get(record, "row");
    json_object_set(row, "curve", json_object_get(record, "curve"));
    json_array_set(rows, run->books->number - 1, row);
    return true;
}

json_t *lab_rows(lab *self, const study *of, const json_t *requests, GError **error)
{
    g_autoptr(plan) runs = plan_new(self, of);
    runs->keeps_curves = true;
    bool several = json_is_array(requests);
    for (size_t i = 0; i < (several ? json_array_size(requests) : 1); i++)
        if (!plan_add(runs, NULL, several ? json_array_get(requests, i) : requests, error))
            return NULL;
    g_autoptr(json_t) rows = json_array();
    for (size_t i = 0; i < runs->trials->len; i++)
        json_array_append_new(rows, json_null());
    if (!plan_prepare(runs, error) || !runner_run(self, runs->trials, collect_row, rows, error))
        return NULL;
    idle_count_plan(runs);
    return g_steal_pointer(&rows);
}
