#include "support/train.h"

training_settings train_defaults(const char *workload_name, const char *method_name, const char *const *data)
{
    return (training_settings){
        .workload = family_find(&workloads, workload_name, NULL),
        .method = family_find(&methods, method_name, NULL),
        .data = data,
        .seed = 1,
        .partition = family_find(&partitioners, "shuffled", NULL),
        .servers = {.servers = 1,
                    .push = true,
                    .priority = family_find(&ps_priorities, "relative-magnitude", NULL)},
        .keep = 0.1,
        .bits = 4,
        .backward_share = 0.5,
        .outer_momentum = NAN,
        .backups = -1,
        .clocks_per_pass = 1,
        .quantum = 0.01,
        .lambda = NAN,
        .rank = 32,
        .topics = 20,
        .alpha = 0.1,
        .beta = 0.01,
        .shape = "70x1",
        .nodes = "3x30",
        .candidates = 1,
        .atomics = true,
        .target = NAN,
        .tolerance = NAN,
        .checkpoint_every = 10,
        .speed_flops = 1e9,
        .rates = {1e-4, 125e6}};
}

dataset *train_load(const training_settings *settings)
{
    g_autoptr(GError) error = NULL;
    dataset *data = settings->workload->load(settings, &error);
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
    return training_new(&settings, data);
}

training *train_finish(training *run, uint64_t schedule)
{
    const platform_settings platform = {.latency_s = run->settings.rates.latency_s,
                                        .bandwidth_Bps = run->settings.rates.bandwidth_Bps,
                                        .speed_flops = run->settings.speed_flops};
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
