#include "methods/replica.h"

#include "support/simd.h"

#include "training/workload.h"

/* The start of `unfinished`. The model and the method's memory follow. */
typedef struct {
    int64_t first_step, end_step, local_steps;
} round_header;

replica replica_open(const training *run, net *self)
{
    ps_model *model = ps_model_copy(run->start->model, 0, 1);
    gradlab_worker *worker = ps_worker_alone(self, model);
    return (replica){.run = run,
                     .net = self,
                     .model = model,
                     .worker = worker,
                     .student = self->rank < run->settings.workers ? learner_new(run, worker) : NULL,
                     .count = run->layout.cells,
                     .cell_bytes = model->tables->kind->cell_bytes};
}

void replica_clear(replica *self)
{
    g_clear_pointer(&self->student, learner_free);
    ps_worker_free(self->worker);
    ps_model_free(self->model);
    wire_writer_clear(&self->unfinished);
}

void replica_recall(wire_reader *carried, void *memory, size_t size_bytes)
{
    wire_reader block = wire_get_block(carried);
    if (size_bytes && block.left == size_bytes)
        wire_get(&block, memory, size_bytes);
}

static int64_t start_step(const training *run)
{
    return run->start->passes * run->steps_per_pass + run->start->extra_steps;
}

bool replica_recall_round(replica *self, wire_reader rest)
{
    round_header round;
    if (rest.left != sizeof round + self->count * self->cell_bytes + self->memory_bytes)
        return false;
    memcpy(&round, rest.next, sizeof round);
    if (round.local_steps != self->run->settings.local_steps || round.end_step != start_step(self->run) ||
        round.first_step < 0 || round.first_step >= round.end_step ||
        round.end_step - round.first_step >= round.local_steps)
        return false;
    wire_put(&self->unfinished, rest.next, rest.left);
    return true;
}

double replica_learn(replica *self, int64_t first_step, int64_t end_step)
{
    const training_settings *settings = &self->run->settings;
    size_t model_bytes = self->count * self->cell_bytes;
    round_header round = {.end_step = first_step};
    if (self->unfinished.size) {
        wire_reader stored = {self->unfinished.data, self->unfinished.size};
        wire_get(&stored, &round, sizeof round);
        wire_get(&stored, self->model->tables->storage, model_bytes);
        if (self->memory_bytes)
            wire_get(&stored, self->memory, self->memory_bytes);
        self->unfinished.size = 0;
    }
    double flops = learner_run(self->student, round.end_step, end_step, true);
    if (settings->checkpoints && end_step - first_step < settings->local_steps) {
        wire_put(&self->unfinished, &(round_header){first_step, end_step, settings->local_steps},
                 sizeof round);
        wire_put(&self->unfinished, self->model->tables->storage, model_bytes);
        wire_put(&self->unfinished, self->memory, self->memory_bytes);
    }
    return flops;
}

void replica_run(replica *self, void (*round)(replica *self, int64_t first_step, int64_t end_step),
                 void (*report)(replica *self, monitor_report begun))
{
    const training *run = self->run;
    const training_settings *settings = &run->settings;
    int64_t step =
        self->unfinished.size ? ((const round_header *)self->unfinished.data)->first_step : start_step(run);
    for (int64_t passes = step / run->steps_per_pass; passes < settings->passes && !self->net->halted;) {
        int64_t point_step = monitor_next_point(settings, passes) * run->steps_per_pass;
        bool mid_round = false;
        while (step < point_step && !self->net->halted) {
            int64_t end = MIN(step + settings->local_steps, settings->passes * run->steps_per_pass);
            round(self, step, end);
            mid_round = end - step < settings->local_steps;
            step = end;
        }
        int64_t previous = passes;
        passes = step / run->steps_per_pass;
        report(self, (monitor_report){.reporter = self->net->rank,
                                      .cut = monitor_is_cut(settings, previous, passes),
                                      .mid_round = mid_round,
                                      .passes = passes,
                                      .extra_steps = step % run->steps_per_pass,
                                      .learner = self->student});
    }
}

bool replica_resolve_local_steps(training_settings *settings, const dataset *data,
                                 G_GNUC_UNUSED GError **error)
{
    if (!settings->batch)
        settings->batch = settings->workload->prefers_full_batches ? TRAINING_FULL_BATCH : 1;
    size_t round_samples = (size_t)settings->workers * settings->batch;
    int pass_steps = (int)((data->samples + round_samples - 1) / round_samples);
    int most_steps = settings->workers > 1 ? settings->workload->local_steps : 0;
    if (!settings->local_steps)
        settings->local_steps = most_steps ? MIN(most_steps, pass_steps) : pass_steps;
    return true;
}

bool replica_resolve_gradients(training_settings *settings, G_GNUC_UNUSED const dataset *data,
                               G_GNUC_UNUSED GError **error)
{
    if (!settings->batch)
        settings->batch = TRAINING_FULL_BATCH;
    settings->local_steps = 1;
    return true;
}

typedef double loose_double __attribute__((aligned(1), may_alias));
typedef float loose_float __attribute__((aligned(1), may_alias));

KERNEL void cells_store(void *cells, size_t cell_bytes, const double *values, size_t count)
{
    if (cell_bytes == sizeof(double))
        memcpy(cells, values, count * sizeof(double));
    else
        for (size_t i = 0; i < count; i++)
            ((loose_float *)cells)[i] = (float)values[i];
}

KERNEL void cells_add_to(const void *cells, size_t cell_bytes, double weight, double *sum, size_t count)
{
    if (cell_bytes == sizeof(double))
        for (size_t i = 0; i < count; i++)
            sum[i] += weight * ((const loose_double *)cells)[i];
    else
        for (size_t i = 0; i < count; i++)
            sum[i] += weight * ((const loose_float *)cells)[i];
}

void cells_load(const void *cells, size_t cell_bytes, double *values, size_t count)
{
    memset(values, 0, count * sizeof *values);
    cells_add_to(cells, cell_bytes, 1, values, count);
}
