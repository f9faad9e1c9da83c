/* Workers read the model from the parameter server, train on it in place, and clock. */
#include "ps/tables/packing.h"
#include "training/method.h"
#include "training/momentum.h"
#include "training/workload.h"

enum { MOST_IDLE_LEAD = 100 };

/* A role's place in the schedule of points. */
typedef struct {
    const training *run;
    int64_t clocks; /* done since the start of the first pass */
    int64_t last_point;
} schedule;

static schedule schedule_start(const training *run)
{
    return (schedule){run, run->start->passes * run->settings.clocks_per_pass, run->start->passes};
}

/* Counts a clock, and begins the report if it ends a point. */
static bool schedule_tick(schedule *self, monitor_report *report)
{
    const training_settings *settings = &self->run->settings;
    int64_t point = monitor_next_point(settings, self->last_point);
    if (++self->clocks != point * settings->clocks_per_pass)
        return false;
    *report = (monitor_report){.passes = point, .cut = monitor_is_cut(settings, self->last_point, point)};
    self->last_point = point;
    return true;
}

static void report_shard(ps_machine *machine, void *context)
{
    monitor_report report;
    if (schedule_tick(context, &report))
        monitor_send_shard(machine, report);
}

/* x -= a x(t - lag) is stable for a <= 1 / (1 + lag). While the lag is still growing that is not enough, so
 * the clocks that the others have not yet answered also share a limit. `spent` sums the damping of the clocks
 * so far. */
static double damping_for_lag(const learner *student, GArray *spent)
{
    const double most_unanswered = 1.5, others = 1 - training_share(student->run, student->index);
    int64_t lag = student->worker->max_staleness;
    const double *last = &g_array_index(spent, double, spent->len - 1);
    double unanswered = others * (*last - last[-lag]);
    /* A straggler sees no lag. Undamped, its shard would outweigh all the others. A lead past the bound
     * comes from clocks without a step, and is no lag. */
    int64_t lead = MIN(student->worker->machine->client->most_lead, student->run->servers.staleness);
    int64_t longest = MAX(lag, lead);
    double damping =
        fmin(1 / (1 + others * (double)longest), fmax(0, most_unanswered - unanswered) / (2 * others));
    g_array_append_vals(spent, &(double){*last + damping}, 1);
    return damping;
}

/* Until its first clock is answered, a worker cannot tell how long it will wait. So it learns as if alone and
 * undamped, and the servers come to hold the average of the lone workers' models. */
static bool learns_alone(const learner *student, GArray *spent)
{
    ps_uplink *client = student->worker->machine->client;
    int64_t clocks = spent->len - 1;
    if (clocks == 0)
        client->learns_alone = true;
    else if (client->learns_alone && student->worker->max_staleness < clocks)
        ps_uplink_stop_learning_alone(client);
    if (client->learns_alone)
        g_array_append_vals(spent, &(double){(double)clocks + 1}, 1);
    return client->learns_alone;
}

/* Full batches are weighted so that their sum is the step of gradient descent. Automatic steps are as long as
 * one worker can take, so they are averaged too. */
static void weigh_updates(learner *student, GArray *spent)
{
    const training_settings *settings = &student->run->settings;
    bool automatic = settings->step == 0 && !settings->workload->sums_safely;
    if (!automatic && settings->batch != TRAINING_FULL_BATCH)
        return;
    double share = training_share(student->run, student->index);
    if (automatic && settings->servers.staleness > 0)
        student->damping = learns_alone(student, spent) ? 1 : damping_for_lag(student, spent);
    gradlab_weigh(student->worker->tables, share * student->damping * training_damping(settings));
}

static int64_t quanta_of(const training *run, int64_t steps)
{
    return ps_is_undisturbed(&run->servers) ? 1 : CLAMP(llround(1 / run->settings.quantum), 1, MAX(steps, 1));
}

static void train_one_clock(learner *student, int64_t clock, wire_writer *momentum, GArray *spent)
{
    const training *run = student->run;
    int64_t clocks = run->settings.clocks_per_pass, origin = clock / clocks * run->steps_per_pass;
    int64_t first = origin + run->steps_per_pass * (clock % clocks) / clocks;
    int64_t steps = origin + run->steps_per_pass * (clock % clocks + 1) / clocks - first;
    learner_fetch(student, first, first + steps);
    /* Only reads wait, so a worker with nothing to read would send all its clocks at once. */
    if (!student->samples)
        ps_worker_await(student->worker, student->worker->machine->client->clock -
                                             MIN(run->servers.staleness, MOST_IDLE_LEAD));
    weigh_updates(student, spent);
    double flops = 0;
    if (training_is_accelerated(&run->settings) && student->samples)
        flops =
            momentum_extrapolate(momentum, gradlab_edit_table(student->worker->tables), run->layout.cells);
    int64_t quanta = quanta_of(run, steps);
    for (int64_t quantum = 0; quantum < quanta && !student->worker->net->halted; quantum++, flops = 0) {
        flops += learner_run(student, first + steps * quantum / quanta,
                             first + steps * (quantum + 1) / quanta, quantum + 1 == quanta);
        gradlab_compute(student->worker, flops);
    }
}

static void work(const training *run, ps_machine *machine)
{
    g_autoptr(gradlab_worker) worker = ps_worker_new(machine);
    g_autoptr(learner) student = learner_new(run, worker);
    g_autoptr(GArray) spent = g_array_set_size(g_array_new(false, true, sizeof(double)), 1);
    wire_reader resumed = wire_open(run->start->carried->pdata[student->index]);
    ps_packer_load(machine->client->packer, wire_get_block(&resumed));
    g_auto(wire_writer) momentum = {0};
    wire_put(&momentum, resumed.next, resumed.left);
    for (schedule place = schedule_start(run);
         place.last_point < run->settings.passes && !machine->net->halted;) {
        train_one_clock(student, place.clocks, &momentum, spent);
        monitor_report report = {0};
        bool is_point = schedule_tick(&place, &report);
        /* While all wait, the servers hold every update up to the cut and none beyond it. */
        if (report.cut && !training_is_synchronous(&run->settings) && report.passes < run->settings.passes)
            gradlab_barrier(worker);
        else
            gradlab_clock(worker);
        if (!is_point)
            continue;
        g_auto(wire_writer) carried = {0};
        if (report.cut) {
            ps_packer_save(machine->client->packer, &carried);
            wire_put(&carried, momentum.data, momentum.size);
        }
        report.reporter = student->index;
        report.sent_bytes = machine->sent_bytes;
        report.max_staleness = worker->max_staleness;
        report.learner = student;
        report.carried = &carried;
        monitor_send(machine->net, &report);
    }
    ps_worker_finish(worker);
}

static void run_rank(const training *run, net *self)
{
    g_autoptr(ps_machine) machine = ps_machine_new(&run->servers, self);
    schedule server_place = schedule_start(run);
    machine->on_clock = report_shard;
    machine->context = &server_place;
    if (machine->client)
        work(run, machine);
    ps_machine_serve(machine);
}

static bool resolve(training_settings *settings, G_GNUC_UNUSED const dataset *data, GError **error)
{
    if (!settings->batch)
        settings->batch = 1;
    settings->local_steps = 1;
    if (settings->batch == TRAINING_FULL_BATCH && settings->clocks_per_pass > 1)
        return fail_input(error, "a full batch is one step a pass, so --clocks-per-pass must be 1");
    return true;
}

const method method_ps = {.about = {"ps",
                                    "a parameter server with bounded staleness and managed communication",
                                    .reads = "compress"},
                          .uses_servers = true,
                          .resolve = resolve,
                          .run = run_rank};
