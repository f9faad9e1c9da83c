/* Backup workers (Chen et al. 2016): a coordinator, the rank after the workers, averages the first gradients
 * of each step and drops the rest. A late worker is given the newest model.
 *
 * The data are dealt again for each pass. Otherwise a slow machine, or a shard of long rows, would never
 * reach the model. A message is the number of a step, and then the model's cells or a worker's encoded
 * answer. Workers report nothing for checkpoints, so the codec's and the feedback's state lasts for one run
 * only. */
#include "codecs/message.h"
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

static GBytes *model_message(const replica *self)
{
    wire_writer message = {0};
    wire_put(&message, &self->step, sizeof self->step);
    wire_put(&message, self->parameters.cells, tensor_list_bytes(self->run->tensors));
    return wire_finish(&message);
}

static void send_to(const replica *self, int peer, GBytes *message, size_t body_bytes)
{
    net_send(self->net, peer, message, MAX(sizeof(int64_t) + body_bytes, g_bytes_get_size(message)));
}

static void send_model(const replica *self, int worker, GBytes *model)
{
    send_to(self, worker, g_bytes_ref(model), training_model_bytes(self->run));
}

/* Without a message once the run has halted, as the last point makes it. */
static net_event receive(const replica *self, int64_t *step, wire_reader *body)
{
    net_event event;
    while ((event = net_next(self->net, INFINITY)).kind == NET_SENT)
        ;
    if (event.message) {
        *body = wire_open(event.message);
        wire_get(body, step, sizeof *step);
    }
    return event;
}

/* Where steps are averaged, an answer is the model after the worker's step. But a codec is given the move. */
static bool answers_with_moves(const training_settings *settings)
{
    return training_averages_steps(settings) && compression_encodes(&settings->exchange.how);
}

static gradlab_tensor answer_with_step(replica *self, const message_format *format, gradlab_state *sender,
                                       const gradlab_tensor *newest)
{
    gradlab_charge(self, message_release(format, sender, 1, self->parameters.cells));
    gradlab_charge(self, learner_run(self->student, self->step, self->step + 1, true));
    if (answers_with_moves(&self->run->settings)) {
        gradlab_add(&self->parameters, -1, newest);
        gradlab_charge(self, (double)newest->count);
    }
    return self->parameters;
}

/* Under error reset, the gradient is taken where the unsent ones would have led, and goes out with them. */
static gradlab_tensor answer_with_gradient(replica *self, const message_format *format, gradlab_state *sender)
{
    gradlab_tensor unsent = {0};
    if (format->how.feedback == FEEDBACK_RESET) {
        unsent = replica_spare(self, 0);
        memset(unsent.cells, 0, tensor_list_bytes(self->run->tensors));
        gradlab_charge(self, message_release(format, sender, 1, unsent.cells) + 3.0 * (double)unsent.count);
        gradlab_add(&self->parameters, -learner_rate(self->student, self->step), &unsent);
    }
    gradlab_charge(self, learner_gradient(self->student, self->step, self->parameters.cells));
    gradlab_tensor gradient = tensor_list_whole(self->run->tensors, self->student->gradient);
    if (unsent.cells)
        gradlab_add(&gradient, 1, &unsent);
    return gradient;
}

static void answer(replica *self, gradlab_state *sender, const gradlab_tensor *newest)
{
    const training *run = self->run;
    message_format format = training_messages(run);
    gradlab_assign(&self->parameters, 1, newest);
    gradlab_tensor result = training_averages_steps(&run->settings)
                                ? answer_with_step(self, &format, sender, newest)
                                : answer_with_gradient(self, &format, sender);
    wire_writer message = {0};
    wire_put(&message, &self->step, sizeof self->step);
    gradlab_charge(self, message_write(&format, sender, self->net->rank, self->step, result.cells, &message));
    replica_pay(self);
    send_to(self, run->settings.workers, wire_finish(&message), message_wire_bytes(&format));
}

static void work(replica *self)
{
    const training *run = self->run;
    g_autofree uint32_t *items = g_new(uint32_t, self->student->item_count);
    g_autoptr(gradlab_state) sender = state_new();
    for (int64_t taken = run->start->passes * run->steps_per_pass + run->start->extra_steps, pass = -1;;
         taken++) {
        monitor_send(self->net, &(monitor_report){.reporter = self->net->rank,
                                                  .aside = true,
                                                  .passes = taken / run->steps_per_pass,
                                                  .extra_steps = taken % run->steps_per_pass});
        wire_reader body;
        g_autoptr(GBytes) model = receive(self, &self->step, &body).message;
        if (!model)
            return;
        if (self->step / run->steps_per_pass != pass)
            deal_again(self, pass = self->step / run->steps_per_pass, items);
        gradlab_tensor newest = tensor_list_whole(run->tensors, (void *)body.next);
        answer(self, sender, &newest);
    }
}

static void apply(replica *self, const gradlab_tensor *mean)
{
    const training *run = self->run;
    const optimizer_settings *local = &run->settings.local;
    if (training_averages_steps(&run->settings)) {
        (answers_with_moves(&run->settings) ? gradlab_add : gradlab_assign)(&self->parameters, 1, mean);
        return;
    }
    double rate =
        training_step_size(run, (double)self->step) * optimizer_schedule(local, self->step, run->steps);
    optimizer_step(local, run->tensors, state_branch(self->state, "optimizer"), self->parameters.cells,
                   mean->cells, rate);
    gradlab_charge(self, run->step_flops);
}

/* What the coordinator knows of a worker. */
typedef struct {
    bool busy;
    gradlab_state *received;
} worker_record;

static void coordinate_step(replica *self)
{
    const training *run = self->run;
    worker_record *workers = self->own;
    g_autoptr(GBytes) model = model_message(self);
    for (int worker = 0; worker < run->settings.workers; worker++) {
        if (!workers[worker].busy)
            send_model(self, worker, model);
        workers[worker].busy = true;
    }
    message_format format = training_messages(run);
    gradlab_tensor sum = replica_spare(self, 0);
    memset(sum.cells, 0, tensor_list_bytes(run->tensors));
    double total_share = 0;
    for (int awaited = run->settings.workers - METHOD_SETTINGS(backup_settings, &run->settings)->backups;
         awaited;) {
        int64_t answered;
        wire_reader body;
        net_event event = receive(self, &answered, &body);
        g_autoptr(GBytes) message = event.message;
        if (!message)
            return;
        worker_record *from = &workers[event.peer];
        if (answered != self->step) {
            send_model(self, event.peer, model);
            /* The worker has counted it into its estimate. */
            if (format.how.feedback == FEEDBACK_EF21)
                net_compute(self->net, message_add(&format, from->received, answered, &body, 0, sum.cells));
            continue;
        }
        double share = training_share(run, event.peer);
        net_compute(self->net, message_add(&format, from->received, answered, &body, share, sum.cells) +
                                   2.0 * (double)sum.count);
        total_share += share;
        from->busy = false;
        awaited--;
    }
    if (total_share == 0)
        return;
    gradlab_assign(&sum, training_damping(&run->settings) / total_share, &sum);
    apply(self, &sum);
}

static void run_rank(const training *run, net *self)
{
    g_autoptr(replica) own = replica_new(run, self);
    if (own->student) {
        work(own);
        return;
    }
    g_autofree worker_record *workers = own->own = g_new0(worker_record, run->settings.workers);
    for (int i = 0; i < run->settings.workers; i++)
        workers[i].received = state_new();
    replica_run(own, coordinate_step);
    for (int i = 0; i < run->settings.workers; i++)
        state_free(workers[i].received);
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
              GRADLAB_FLAGS(flags, backup_settings), .reads = "compress feedback"},
    .protocol = &(const protocol){.resolve = resolve, .run = run_rank}};
