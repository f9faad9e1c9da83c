/* Workers read the model from the parameter server, train on it in place, and clock. */
#include "ps/tables/optimizer.h"
#include "ps/tables/packing.h"
#include "training/protocol.h"
#include "training/trainer.h"

enum { MOST_IDLE_LEAD = 100 };

/* A role's place in the schedule of points. */
typedef struct {
    const training *run;
    int64_t clocks; /* done since the start of the first pass */
    int64_t rounds, last_point;
    const gradlab_state *state; /* a server's */
} schedule;

/* Of a pass, before that clock of it. */
static int64_t steps_before(const training *run, int64_t clock_of_pass)
{
    return run->steps_per_pass * clock_of_pass / run->settings.clocks_per_pass;
}

static schedule schedule_start(const training *run)
{
    const training_state *start = run->start;
    int64_t clocks = run->settings.clocks_per_pass;
    int64_t into_pass = (start->extra_steps * clocks + run->steps_per_pass - 1) / run->steps_per_pass;
    return (schedule){run, start->passes * clocks + into_pass, start->rounds, start->ticks};
}

/* Counts a clock, and begins the report if it ends a point. */
static bool schedule_tick(schedule *self, monitor_report *report)
{
    const training_settings *settings = &self->run->settings;
    int64_t point = monitor_next_point(settings, self->last_point);
    int64_t passes = ++self->clocks / settings->clocks_per_pass;
    if (training_ticks(settings, passes, ++self->rounds) < point)
        return false;
    *report =
        (monitor_report){.passes = passes,
                         .extra_steps = steps_before(self->run, self->clocks % settings->clocks_per_pass),
                         .rounds = self->rounds,
                         .cut = monitor_is_cut(settings, self->last_point, point)};
    self->last_point = point;
    return true;
}

static void report_shard(ps_machine *machine, void *context)
{
    schedule *place = context;
    monitor_report report;
    if (!schedule_tick(place, &report))
        return;
    report.state = place->state;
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

/* A neural network never settles, so damping would slow it for good. Its worker instead sees each of its
 * updates at full size until the server confirms it, and so does not cover the same ground twice. A tree
 * confirms too soon for that, and a server's rule may move a cell by more than the worker expects. */
static bool stays_undamped(const training *run)
{
    return trainer_of(&run->settings) == &trainer_dense && !ps_has_tree(&run->servers) &&
           ps_rule_sums(&run->servers.rule);
}

/* Full batches are weighted so that their sum is the step of gradient descent. Automatic steps are as long as
 * one worker can take, so they are averaged too. */
static void weigh_updates(learner *student, GArray *spent)
{
    const training_settings *settings = &student->run->settings;
    bool automatic = settings->local.step == 0 && !trainer_of(settings)->sums_safely;
    if (!automatic && settings->batch != TRAINING_FULL_BATCH)
        return;
    double share = training_share(student->run, student->index);
    if (automatic && settings->servers.staleness > 0 && stays_undamped(student->run))
        student->worker->machine->client->stands_in = true;
    else if (automatic && settings->servers.staleness > 0)
        student->damping = learns_alone(student, spent) ? 1 : damping_for_lag(student, spent);
    gradlab_weigh(student->worker->tables, share * student->damping * training_damping(settings));
}

static int64_t quanta_of(const training *run, int64_t steps)
{
    return ps_is_undisturbed(&run->servers) ? 1 : CLAMP(llround(1 / run->settings.quantum), 1, MAX(steps, 1));
}

static void train_one_clock(learner *student, int64_t clock, GArray *spent)
{
    const training *run = student->run;
    int64_t clocks = run->settings.clocks_per_pass, origin = clock / clocks * run->steps_per_pass;
    int64_t first = origin + steps_before(run, clock % clocks);
    int64_t steps = origin + steps_before(run, clock % clocks + 1) - first;
    learner_fetch(student, first, first + steps);
    /* Only reads wait, so a worker with nothing to read would send all its clocks at once. */
    if (!student->samples)
        ps_worker_await(student->worker, student->worker->machine->client->clock -
                                             MIN(run->servers.staleness, MOST_IDLE_LEAD));
    weigh_updates(student, spent);
    int64_t quanta = quanta_of(run, steps);
    for (int64_t quantum = 0; quantum < quanta && !student->worker->net->halted; quantum++)
        gradlab_compute(student->worker,
                        learner_run(student, first + steps * quantum / quanta,
                                    first + steps * (quantum + 1) / quanta, quantum + 1 == quanta));
}

static void work(const training *run, ps_machine *machine)
{
    const training_settings *settings = &run->settings;
    g_autoptr(gradlab_worker) worker = ps_worker_new(machine);
    g_autoptr(gradlab_state) state = training_resume_state(run, machine->net->rank);
    g_autoptr(learner) student = learner_new(run, worker, machine->net->rank, state);
    g_autoptr(GArray) spent = g_array_set_size(g_array_new(false, true, sizeof(double)), 1);
    machine->client->packer = ps_packer_new(&run->servers, state_branch(state, "packer"));
    for (schedule place = schedule_start(run);
         place.last_point < settings->stop.limit && !machine->net->halted;) {
        train_one_clock(student, place.clocks, spent);
        monitor_report report = {0};
        bool is_point = schedule_tick(&place, &report);
        /* While all wait, the servers hold every update up to the cut and none beyond it. */
        if (report.cut && !settings->roles.synchronous && place.last_point < settings->stop.limit)
            gradlab_barrier(worker);
        else
            gradlab_clock(worker);
        if (!is_point)
            continue;
        report.reporter = student->index;
        report.sent_bytes = machine->sent_bytes;
        report.max_staleness = worker->max_staleness;
        report.learner = student;
        report.state = state;
        monitor_send(machine->net, &report);
    }
    ps_worker_finish(worker);
}

static void run_rank(const training *run, net *self)
{
    g_autoptr(ps_machine) machine = ps_machine_new(&run->servers, self);
    const ps_downlink *server = machine->server;
    g_autoptr(gradlab_state) state = NULL;
    if (server && server->optimizer) {
        state = training_resume_state(run, run->servers.workers + (int)server->rows->shard);
        ps_optimizer_remember_in(server->optimizer, state);
    }
    schedule server_place = schedule_start(run);
    server_place.state = state;
    machine->on_clock = report_shard;
    machine->context = &server_place;
    if (machine->client)
        work(run, machine);
    ps_machine_serve(machine);
}

static bool resolve(training_settings *settings, const dataset *data, GError **error)
{
    const trainer *kernels = trainer_of(settings);
    if (!settings->batch)
        settings->batch = kernels->train ? 1 : TRAINING_FULL_BATCH;
    settings->local_steps = 1;
    int steps = (int)(data->samples / settings->workers / settings->batch);
    if (!settings->clocks_per_pass)
        settings->clocks_per_pass = MAX(1, MIN(steps, kernels->clocks_per_pass));
    if (settings->batch == TRAINING_FULL_BATCH && settings->clocks_per_pass > 1)
        return fail_input(error, "a full batch is one step a pass, so --clocks-per-pass must be 1");
    compression_resolve(&settings->exchange.how, FEEDBACK_RESET);
    if (settings->exchange.how.feedback == FEEDBACK_EF21)
        return fail_input(error,
                          "ps takes no --feedback ef21, since a server adds each update once and keeps no "
                          "estimate of any worker's gradient; use reset, classic or none");
    training_add_servers(settings);
    return true;
}

/* All push and then all pull. Each way, the busiest link of a level carries the model once for each child, or
 * 1/servers of it at the top; a tree's levels follow one another. */
static double clock_s(const training *run, const collective_rates *rates, const char **caveat)
{
    const ps_config *config = &run->servers;
    /* Workloads with batches change the whole model at every clock. */
    if (!trainer_of(&run->settings)->descend || compression_encodes(&config->compression) ||
        !ps_is_synchronous(config) || !config->push || config->colocated)
        return NAN;
    *caveat = "the formula leaves out headers and the servers' work";
    double transfer_s = (double)training_model_bytes(run) / rates->bandwidth_Bps;
    int64_t level = ps_has_tree(config) ? config->fan_in : config->workers;
    double one_way_s = rates->latency_s + fmax(1, (double)level / config->servers) * transfer_s;
    for (int64_t below = config->workers - level; below > 0; below -= level *= config->fan_in)
        one_way_s += rates->latency_s + (double)MIN(below, config->fan_in) * transfer_s;
    return 2 * one_way_s;
}

const gradlab_method method_ps = {
    .about =
        {"ps", "a parameter server with bounded staleness and managed communication",
         .reads =
             "compress feedback clocks-per-pass quantum servers placement staleness refresh budget priority "
             "aggregate fan-in server-rule reach"},
    .protocol = &(const protocol){.resolve = resolve, .run = run_rank, .round_s = clock_s}};
