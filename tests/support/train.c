#include "support/train.h"

#include "studies/train.h"

static bool store(const option *of, const json_t *given, const char *preset, void *base,
                  G_GNUC_UNUSED void *context, GError **error)
{
    const char *text = given ? g_intern_string(json_string_value(given)) : preset;
    return !text || option_store(of, NULL, text, base, error);
}

training_settings train_defaults(const char *workload_name, const char *method_name, const char *const *data)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) options = options_list(train_sections, NULL);
    g_autoptr(json_t) given = json_pack("{ss*}", "method", method_name);
    train_settings all = {.training.workload.member = family_find(&workloads, workload_name, NULL)};
    options_fill(options, all.training.workload.member, given, &all, store, NULL, &error);
    g_assert_no_error(error);
    all.training.data.files = data;
    all.training.seed = 1;
    all.training.servers = server_config(&all.servers);
    all.training.cluster = (cluster_settings){.speed_flops = 1e9, .rates = {1e-4, 125e6}};
    return all.training;
}

dataset *train_load(const training_settings *settings)
{
    g_autoptr(GError) error = NULL;
    dataset *data = trainer_of(settings)->load(settings, &error);
    g_assert_no_error(error);
    return data;
}

void train_unload(dataset *data)
{
    data->free(data);
}

training *train_prepare(training_settings settings, const dataset *data)
{
    g_autoptr(GError) error = NULL;
    training_resolve(&settings, data, &error);
    g_assert_no_error(error);
    training *run = training_new(&settings, data);
    g_autofree char *course = g_strdup_printf("step %g", settings.local.step);
    run->course = g_intern_string(course);
    return run;
}

training *train_finish(training *run, uint64_t schedule)
{
    const platform_settings platform = {.latency_s = run->settings.cluster.rates.latency_s,
                                        .bandwidth_Bps = run->settings.cluster.rates.bandwidth_Bps,
                                        .speed_flops = run->settings.cluster.speed_flops};
    net_task task = training_task(run);
    g_auto(cluster_outcome) outcome =
        schedule ? memory_run_random(&task, schedule) : memory_run_fixed(&task, &platform);
    g_assert_null(outcome.stall);
    return run;
}

static GBytes *model_bytes(const training_state *state)
{
    wire_writer all = {0};
    ps_model_put_block(&all, state->model);
    for (guint worker = 0; worker < state->locals->len; worker++)
        wire_put(&all, g_bytes_get_data(state->locals->pdata[worker], NULL),
                 g_bytes_get_size(state->locals->pdata[worker]));
    return wire_finish(&all);
}

bool train_same_model(const training *a, const training *b)
{
    g_autoptr(GBytes) of_a = model_bytes(a->current);
    g_autoptr(GBytes) of_b = model_bytes(b->current);
    return g_bytes_equal(of_a, of_b);
}

member_choice train_choice(const family *list, const char *name, const char *assignments)
{
    return choice_of(family_find(list, name, NULL), assignments);
}

void train_assign(member_choice *chosen, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *assignments = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    choice_assign(chosen, assignments);
}

void train_add_metrics(const training *run, json_t *row)
{
    training_point point;
    training_clear_metrics(&point);
    trainer_of(&run->settings)->test(run, run->current, true, point.metrics);
    for (int i = 0; i < TRAINING_MOST_METRICS; i++)
        if (run->layout.metrics[i])
            json_object_set_new(row, run->layout.metrics[i], json_real(point.metrics[i]));
}
