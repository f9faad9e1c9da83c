/* Backup workers (Chen et al. 2016): a coordinator, the rank after the workers, averages the first gradients
 * of each step and drops the rest. A late worker is given the newest model.
 *
 * The data are dealt again for each pass. Otherwise a slow machine, or a shard of long rows, would never
 * reach the model. A message either way is the number of a step, and then cells. */
#include "methods/replica.h"
#include "training/workload.h"

typedef struct {
    replica base;
    double *sum;
    bool *idle; /* for each worker */
} coordinator;

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

/* A stride that is prime to the count permutes the items, and a worker can follow its own stretch of it. */
static void deal_again(replica *self, int64_t pass, uint32_t *items)
{
    const training *run = self->run;
    uint64_t count = run->data->items, first = run->shards->starts[self->net->rank];
    random_stream random = random_open(run->settings.seed, "backup shards", 0, pass);
    uint64_t origin = random_below(&random, count), stride;
    do
        stride = random_below(&random, count);
    while (common_divisor(count, stride) != 1);
    for (size_t i = 0; i < self->student->item_count; i++)
        items[i] = run->shards->order[(origin + (first + i) * stride) % count];
    learner_free(self->student);
    self->student = learner_of_items(run, self->worker, items);
}

static GBytes *message_of(const replica *self, int64_t step)
{
    wire_writer message = {0};
    wire_put(&message, &step, sizeof step);
    wire_put(&message, self->model->tables->storage, self->count * self->cell_bytes);
    return wire_finish(&message);
}

static void send_to(const replica *self, int peer, GBytes *message)
{
    size_t size_bytes = sizeof(int64_t) + training_model_bytes(self->run);
    net_send(self->net, peer, message, MAX(size_bytes, g_bytes_get_size(message)));
}

/* Without a message once the run has halted, as the last point makes it. */
static net_event receive(const replica *self, int64_t *step, const void **cells)
{
    net_event event;
    while ((event = net_next(self->net, INFINITY)).kind == NET_SENT)
        ;
    if (event.message) {
        wire_reader reader = wire_open(event.message);
        wire_get(&reader, step, sizeof *step);
        *cells = wire_take(&reader, self->count * self->cell_bytes);
    }
    return event;
}

static void work(replica *self)
{
    const training *run = self->run;
    g_autofree uint32_t *items = g_new(uint32_t, self->student->item_count);
    double passes_done = (double)training_last_point(run->start)->samples / (double)run->data->samples;
    for (int64_t taken = llround(passes_done * (double)run->steps_per_pass), step;; taken++) {
        monitor_send(self->net, &(monitor_report){.reporter = self->net->rank,
                                                  .aside = true,
                                                  .passes = taken / run->steps_per_pass,
                                                  .extra_steps = taken % run->steps_per_pass});
        const void *cells;
        g_autoptr(GBytes) model = receive(self, &step, &cells).message;
        if (!model)
            return;
        memcpy(self->model->tables->storage, cells, self->count * self->cell_bytes);
        if (step / run->steps_per_pass != self->student->pass)
            deal_again(self, step / run->steps_per_pass, items);
        net_compute(self->net, learner_run(self->student, step, step + 1, true));
        send_to(self, run->settings.workers, message_of(self, step));
    }
}

/* A worker answers with the model after its step, so the average of the answers is a step along the average
 * gradient. */
static void coordinate_step(replica *base, int64_t step, G_GNUC_UNUSED int64_t end_step)
{
    coordinator *self = (coordinator *)base;
    const training *run = base->run;
    g_autoptr(GBytes) model = message_of(base, step);
    for (int worker = 0; worker < run->settings.workers; worker++) {
        if (self->idle[worker])
            send_to(base, worker, g_bytes_ref(model));
        self->idle[worker] = false;
    }
    memset(self->sum, 0, base->count * sizeof *self->sum);
    double total_share = 0;
    for (int awaited = run->settings.workers - run->settings.backups; awaited;) {
        int64_t answered;
        const void *cells;
        net_event event = receive(base, &answered, &cells);
        g_autoptr(GBytes) answer = event.message;
        if (!answer)
            return;
        if (answered != step) {
            send_to(base, event.peer, g_bytes_ref(model));
            continue;
        }
        double share = training_share(run, event.peer);
        cells_add_to(cells, base->cell_bytes, share, self->sum, base->count);
        net_compute(base->net, 2.0 * (double)base->count);
        total_share += share;
        self->idle[event.peer] = true;
        awaited--;
    }
    for (size_t i = 0; i < base->count; i++)
        self->sum[i] /= total_share;
    if (total_share > 0)
        replica_store(base, self->sum);
}

static void report(replica *base, monitor_report begun)
{
    begun.model = base->model;
    monitor_send(base->net, &begun);
}

static void run_rank(const training *run, net *self)
{
    g_auto(replica) base = replica_open(run, self);
    if (base.student) {
        work(&base);
        return;
    }
    g_autofree double *sum = g_new(double, base.count);
    g_autofree bool *idle = g_new(bool, run->settings.workers);
    memset(idle, true, run->settings.workers);
    replica_run(&(&(coordinator){base, sum, idle})->base, coordinate_step, report);
}

static bool resolve(training_settings *settings, const dataset *data, GError **error)
{
    enum { WORKERS_PER_BACKUP = 16 };
    if (settings->backups < 0)
        settings->backups = (settings->workers + WORKERS_PER_BACKUP - 2) / WORKERS_PER_BACKUP;
    if (settings->backups >= settings->workers)
        return fail_input(error, "--backups are among the %d workers, so there can be at most %d",
                          settings->workers, settings->workers - 1);
    if (data->files > 1 || settings->workload->save)
        return fail_input(error, "backup workers stand in for each other, so none can have %s of its own",
                          data->files > 1 ? "a --data file" : "a part of the model");
    return replica_resolve_gradients(settings, data, error);
}

const method method_backup = {
    .about = {"backup", "gradient descent on the first gradients to arrive, without waiting for the slowest",
              .reads = "backups"},
    .approximate = true,
    .coordinated = true,
    .resolve = resolve,
    .run = run_rank};
