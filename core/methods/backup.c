/* Backup workers (Chen et al. 2016): a coordinator, the rank after the workers, averages the first gradients
 * of each step and drops the rest. A late worker is given the newest model.
 *
 * The data are dealt again for each pass. Otherwise a slow machine, or a shard of long rows, would never
 * reach the model. A message either way is the number of a step, and then cells. */
#include "training/replica.h"
#include "training/trainer.h"

typedef struct {
    int backups; /* negative for auto */
} backup_settings;

static const gradlab_flag flags[] = {
    {"backups", GRADLAB_INTEGER, offsetof(backup_settings, backups),
     "workers that a step of --method backup does not wait for; auto is one in 16", .preset = "auto",
     .most = TRAINING_MOST_WORKERS - 1, .special_word = "auto", .special_value = -1},
    {0}};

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
    learner_reopen(self->student, items, NULL);
}

static GBytes *message_of(const gradlab_tensor *vector, int64_t step)
{
    wire_writer message = {0};
    wire_put(&message, &step, sizeof step);
    wire_put(&message, vector->cells, vector->count * gradlab_cell_bytes(vector->kind));
    return wire_finish(&message);
}

static void send_to(const replica *self, int peer, GBytes *message)
{
    size_t size_bytes = sizeof(int64_t) + training_model_bytes(self->run);
    net_send(self->net, peer, message, MAX(size_bytes, g_bytes_get_size(message)));
}

/* Without a message once the run has halted, as the last point makes it. */
static net_event receive(const replica *self, int64_t *step, gradlab_tensor *vector)
{
    net_event event;
    while ((event = net_next(self->net, INFINITY)).kind == NET_SENT)
        ;
    if (event.message) {
        wire_reader reader = wire_open(event.message);
        wire_get(&reader, step, sizeof *step);
        *vector = self->parameters;
        vector->cells = (void *)wire_take(&reader, tensor_list_bytes(self->run->tensors));
    }
    return event;
}

/* The worker's gradient; or, where steps are averaged, the model after its step. */
static gradlab_tensor answer(replica *self, int64_t step)
{
    if (training_averages_steps(&self->run->settings)) {
        net_compute(self->net, learner_run(self->student, step, step + 1, true));
        return self->parameters;
    }
    net_compute(self->net, learner_gradient(self->student, step, self->parameters.cells));
    return tensor_list_whole(self->run->tensors, self->student->gradient);
}

static void work(replica *self)
{
    const training *run = self->run;
    g_autofree uint32_t *items = g_new(uint32_t, self->student->item_count);
    double passes_done = (double)training_last_point(run->start)->samples / (double)run->data->samples;
    for (int64_t taken = llround(passes_done * (double)run->steps_per_pass), step, pass = -1;; taken++) {
        monitor_send(self->net, &(monitor_report){.reporter = self->net->rank,
                                                  .aside = true,
                                                  .passes = taken / run->steps_per_pass,
                                                  .extra_steps = taken % run->steps_per_pass});
        gradlab_tensor newest;
        g_autoptr(GBytes) model = receive(self, &step, &newest).message;
        if (!model)
            return;
        gradlab_assign(&self->parameters, 1, &newest);
        if (step / run->steps_per_pass != pass)
            deal_again(self, pass = step / run->steps_per_pass, items);
        gradlab_tensor result = answer(self, step);
        send_to(self, run->settings.workers, message_of(&result, step));
    }
}

static void apply(replica *self, const gradlab_tensor *mean)
{
    const training *run = self->run;
    const optimizer_settings *local = &run->settings.local;
    if (training_averages_steps(&run->settings)) {
        gradlab_assign(&self->parameters, 1, mean);
        return;
    }
    double rate =
        training_step_size(run, (double)self->step) * optimizer_schedule(local, self->step, run->steps);
    optimizer_step(local, run->tensors, state_branch(self->state, "optimizer"), self->parameters.cells,
                   mean->cells, rate);
    gradlab_charge(self, run->step_flops);
}

static void coordinate_step(replica *self)
{
    const training *run = self->run;
    bool *busy = self->own;
    g_autoptr(GBytes) model = message_of(&self->parameters, self->step);
    for (int worker = 0; worker < run->settings.workers; worker++) {
        if (!busy[worker])
            send_to(self, worker, g_bytes_ref(model));
        busy[worker] = true;
    }
    gradlab_tensor sum = replica_spare(self, 0), term;
    memset(sum.cells, 0, tensor_list_bytes(run->tensors));
    double total_share = 0;
    for (int awaited = run->settings.workers - METHOD_SETTINGS(backup_settings, &run->settings)->backups;
         awaited;) {
        int64_t answered;
        net_event event = receive(self, &answered, &term);
        g_autoptr(GBytes) message = event.message;
        if (!message)
            return;
        if (answered != self->step) {
            send_to(self, event.peer, g_bytes_ref(model));
            continue;
        }
        double share = training_share(run, event.peer);
        gradlab_add(&sum, share, &term);
        net_compute(self->net, 2.0 * (double)sum.count);
        total_share += share;
        busy[event.peer] = false;
        awaited--;
    }
    if (total_share == 0)
        return;
    gradlab_assign(&sum, 1 / total_share, &sum);
    apply(self, &sum);
}

static void run_rank(const training *run, net *self)
{
    g_autoptr(replica) own = replica_new(run, self);
    if (own->student) {
        work(own);
        return;
    }
    g_autofree bool *busy = own->own = g_new0(bool, run->settings.workers);
    replica_run(own, coordinate_step);
}

static bool resolve(training_settings *settings, const dataset *data, GError **error)
{
    enum { WORKERS_PER_BACKUP = 16 };
    int *backups = &METHOD_SETTINGS(backup_settings, settings)->backups;
    if (*backups < 0)
        *backups = (settings->workers + WORKERS_PER_BACKUP - 2) / WORKERS_PER_BACKUP;
    if (*backups >= settings->workers)
        return fail_input(error, "--backups are among the %d workers, so there can be at most %d",
                          settings->workers, settings->workers - 1);
    if (data->files > 1 || trainer_of(settings)->save)
        return fail_input(error, "backup workers stand in for each other, so none can have %s of its own",
                          data->files > 1 ? "a --data file" : "a part of the model");
    if (((const gradlab_optimizer *)settings->local.rule.member)->look_ahead)
        return fail_input(error, "backup drops gradients, so it takes no --optimizer that looks ahead");
    settings->roles.ranks += settings->roles.coordinators = 1;
    settings->roles.synchronous = false;
    settings->sharing.droppable = true;
    return replicas_resolve(settings, data, error);
}

const gradlab_method method_backup = {
    .about = {"backup", "gradient descent on the first gradients to arrive, without waiting for the slowest",
              GRADLAB_FLAGS(flags, backup_settings)},
    .protocol = &(const protocol){.resolve = resolve, .run = run_rank}};
