#include "training/method.h"
#include "training/preconditioning.h"
#include "training/stopping.h"
#include "training/workload.h"

const char *const training_status_names[] = {"running",   "reached",  "converged", "levelled",
                                             "exhausted", "diverged", "stalled"};

size_t training_model_bytes(const training *run)
{
    coding code = training_coding(&run->settings, &run->layout);
    return code.tensor.count * gradlab_cell_bytes(code.tensor.kind);
}

/* Moves the cuts between shards so that they even out samples rather than items. */
static void balance(partition *shards, const dataset *data)
{
    size_t item = 0, samples = 0;
    for (int shard = 1; shard < shards->shards; shard++) {
        size_t due = data->samples * shard / shards->shards;
        for (; item < data->items && samples + data->item_samples[shards->order[item]] / 2 < due; item++)
            samples += data->item_samples[shards->order[item]];
        shards->starts[shard] = item;
    }
}

static void deal(training *run)
{
    const training_settings *settings = &run->settings;
    const dataset *data = run->data;
    const partition_request request = {.count = data->items,
                                       .shards = settings->workers,
                                       .seed = settings->seed,
                                       .keys = data->item_keys,
                                       .strength = settings->skew};
    run->shards = data->files > 1 ? partition_by_file(data->files, data->file_starts)
                                  : partition_new(settings->partition, &request);
    if (data->item_samples && data->files <= 1)
        balance(run->shards, data);
    run->shard_samples = g_new0(size_t, settings->workers);
    run->steps_per_pass = 1;
    for (int worker = 0; worker < settings->workers; worker++) {
        size_t *samples = &run->shard_samples[worker];
        for (size_t i = run->shards->starts[worker]; i < run->shards->starts[worker + 1]; i++)
            *samples += data->item_samples ? data->item_samples[run->shards->order[i]] : 1;
        run->steps_per_pass =
            MAX(run->steps_per_pass, ((int64_t)*samples + settings->batch - 1) / settings->batch);
    }
}

static void configure_servers(training *run)
{
    const training_settings *settings = &run->settings;
    double clock_flops = run->layout.flops_per_sample * (double)run->data->samples / settings->workers /
                         settings->clocks_per_pass;
    run->servers = settings->servers;
    run->servers.workers = settings->workers;
    run->servers.seed = settings->seed;
    run->servers.latency_s = settings->rates.latency_s;
    run->servers.quantum_s = settings->quantum * clock_flops / settings->speed_flops;
    run->servers.initial = run->start->model;
    run->servers.compression = settings->compression;
    if (run->servers.reach == 0)
        run->servers.reach = run->cell_distance > 0 ? PS_REACH_SHARE * run->cell_distance : PS_PLAIN_REACH;
    if (run->layout.stand_in_cells)
        run->servers.stand_in_cells =
            (run->layout.stand_in_cells + run->layout.cells - 1) / run->layout.cells;
    if (settings->servers.rule && settings->servers.rule->change)
        run->servers.rule_memory = run->start->rule_memory =
            ps_optimizer_memory_for(settings->servers.rule, run->start->model);
}

training *training_new(const training_settings *settings, const dataset *data)
{
    training *run = g_new(training, 1);
    *run = (training){
        .settings = *settings, .data = data, .layout = settings->workload->lay_out(settings, data)};
    run->speed_flops = &run->settings.speed_flops;
    run->minimum = settings->workload->minimum ? settings->workload->minimum(settings, data)
                                               : (training_minimum){.value = NAN};
    if (settings->workload->precondition)
        run->data = settings->workload->precondition(settings, data);
    preconditioning_plan(run);
    deal(run);
    run->start =
        training_state_new(ps_model_new(run->layout.tables, run->layout.table_count), settings->workers);
    settings->workload->initialize(run);
    if (settings->method->uses_servers)
        configure_servers(run);
    if (settings->method->plan)
        settings->method->plan(run);
    return run;
}

void training_free(training *run)
{
    g_clear_pointer(&run->exchange, exchange_plan_free);
    g_clear_pointer(&run->tensors, tensor_list_free);
    g_clear_pointer(&run->monitor, monitor_free);
    g_clear_pointer(&run->current, training_state_free);
    training_state_free(run->start);
    partition_free(run->shards);
    g_free(run->shard_samples);
    g_free(run->constants);
    g_free(run);
}

static void run_rank(net *self, void *context)
{
    const training *run = context;
    /* Unlike `status`, this is the same in every process and never changes. */
    if (stopping_status_at_start(run) != TRAINING_RUNNING)
        return;
    preconditioning_charge(run, self);
    run->settings.method->run(run, self);
}

net_task training_task(training *run)
{
    run->monitor = monitor_new(run);
    return (net_task){.ranks = training_ranks(&run->settings),
                      .context = run,
                      .body = run_rank,
                      .observer = monitor_observe};
}
