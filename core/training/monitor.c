#include "training/protocol.h"
#include "training/schedule.h"
#include "training/stopping.h"
#include "training/trainer.h"

typedef struct {
    int reporter;
    bool is_note, aside, last, adds, cut, mid_round, has_local;
    int64_t passes, extra_steps, rounds, samples, missed, max_staleness;
    double now_s;
    net_tally tally;
} report_header;

struct monitor {
    int reporters;
    int awaited, missing; /* reporters that points wait for, and those of them with no report in */
    GQueue *waiting;      /* of reports, for each reporter */
    bool *aside;
    net_tally *tallies;     /* each rank's latest */
    double *progress;       /* each worker's latest, in passes */
    training_point resumed; /* where this run's clock and tallies start */
};

int64_t monitor_next_point(const training_settings *settings, int64_t ticks)
{
    return MIN(schedule_next(settings, ticks), settings->stop.limit);
}

bool monitor_is_cut(const training_settings *settings, int64_t previous, int64_t ticks)
{
    const stopping_settings *stop = &settings->stop;
    return stop->checkpoints && (settings->roles.synchronous || ticks == stop->limit ||
                                 previous / stop->cut_gap < ticks / stop->cut_gap);
}

void monitor_send(net *self, const monitor_report *report)
{
    const trainer *learnt = report->learner ? trainer_of(&report->learner->run->settings) : NULL;
    report_header header = {.reporter = report->reporter,
                            .aside = report->aside,
                            .last = report->last,
                            .adds = report->adds,
                            .cut = report->cut,
                            .mid_round = report->mid_round,
                            .has_local = learnt && learnt->save,
                            .passes = report->passes,
                            .extra_steps = report->extra_steps,
                            .rounds = report->rounds,
                            .samples = report->samples,
                            .missed = report->missed,
                            .max_staleness = report->max_staleness,
                            .now_s = net_now(self),
                            .tally = self->tally};
    header.tally.bytes = MAX(header.tally.bytes, report->sent_bytes);
    g_auto(wire_writer) message = {0};
    wire_put(&message, &header, sizeof header);
    ps_model_put_block(&message, report->model);
    size_t begun = wire_begin_block(&message);
    if (report->cut && report->state)
        state_write(report->state, &message);
    wire_end_block(&message, begun);
    if (header.has_local)
        learnt->save(report->learner, &message);
    net_observe(self, message.data, message.size);
}

void monitor_send_shard(const ps_machine *machine, monitor_report report)
{
    const ps_downlink *server = machine->server;
    report.reporter = machine->config->workers + (int)server->rows->shard;
    report.sent_bytes = machine->sent_bytes;
    report.model = server->rows;
    monitor_send(machine->net, &report);
}

void monitor_send_note(net *self, const wire_writer *note)
{
    g_auto(wire_writer) message = {0};
    wire_put(&message, &(report_header){.is_note = true}, sizeof(report_header));
    wire_put(&message, note->data, note->size);
    net_observe(self, message.data, message.size);
}

static void score(const training *run, const training_state *state, training_point *point)
{
    const trainer *kernels = trainer_of(&run->settings);
    training_clear_metrics(point);
    point->objective = kernels->objective(run, state, point->metrics);
    if (kernels->test && (run->settings.stop.wants_curve || !isnan(run->settings.stop.target_accuracy)))
        kernels->test(run, state, false, point->metrics);
}

void monitor_finish(training *run)
{
    const trainer *kernels = trainer_of(&run->settings);
    if (kernels->test && run->status != TRAINING_DIVERGED)
        kernels->test(run, run->current, true, training_last_point(run->current)->metrics);
}

monitor *monitor_new(training *run)
{
    const training_settings *settings = &run->settings;
    if (!run->start->curve->len) {
        training_point first = {0};
        score(run, run->start, &first);
        g_array_append_val(run->start->curve, first);
    }
    run->current = training_state_copy(run->start);
    if (stopping_watches_model(settings) && !run->current->previous)
        run->current->previous = ps_model_copy(run->start->model, 0, 1);
    run->status = stopping_status_at_start(run);

    int reporters = training_reporters(settings);
    monitor *self = g_new(monitor, 1);
    *self = (monitor){.reporters = reporters,
                      .awaited = reporters,
                      .missing = reporters,
                      .waiting = g_new0(GQueue, reporters),
                      .aside = g_new0(bool, reporters),
                      .tallies = g_new0(net_tally, reporters),
                      .progress = g_new0(double, settings->roles.workers),
                      .resumed = *training_last_point(run->start)};
    return self;
}

void monitor_free(monitor *self)
{
    for (int i = 0; i < self->reporters; i++)
        g_queue_clear_full(&self->waiting[i], (GDestroyNotify)g_bytes_unref);
    g_free(self->waiting);
    g_free(self->aside);
    g_free(self->tallies);
    g_free(self->progress);
    g_free(self);
}

static bool add_rows(ps_model *model, wire_reader rows)
{
    uint32_t id;
    for (ps_cells cells; ps_model_next_row(model, &rows, &id, &cells);)
        ps_model_table_of(model, id)->kind->add(ps_model_row(model, id), cells);
    return !rows.broken;
}

static report_header absorb(training_state *state, GBytes *report)
{
    report_header header;
    wire_reader reader = wire_open(report);
    wire_get(&reader, &header, sizeof header);
    bool whole = (header.adds ? add_rows : ps_model_read)(state->model, wire_get_block(&reader));
    wire_reader named = wire_get_block(&reader);
    g_assert(whole && !reader.broken);
    if (header.cut)
        training_state_set(state->memories, header.reporter, g_bytes_new(named.next, named.left));
    if (header.has_local)
        training_state_set(
            state->locals, header.reporter,
            g_bytes_new_from_bytes(report, g_bytes_get_size(report) - reader.left, reader.left));
    state->passes = MAX(state->passes, header.passes);
    state->missed = MAX(state->missed, header.missed);
    state->rounds = MAX(state->rounds, header.rounds);
    state->extra_steps = header.extra_steps;
    return header;
}

static double passes_of(const training *run, int64_t passes, int64_t extra_steps)
{
    return (double)passes + (double)extra_steps / (double)run->steps_per_pass;
}

/* Workers that run ahead have their extra samples in the model too, so those count. */
static training_point count_costs(const training *run, double now_s)
{
    const monitor *self = run->monitor;
    int workers = run->settings.roles.workers;
    training_point point = self->resumed;
    point.ticks = run->current->ticks;
    point.passes = run->current->passes;
    point.rounds = run->current->rounds;
    point.elapsed_s += now_s;
    point.tally = net_tally_sum(point.tally, self->tallies, workers, self->reporters);
    double samples = 0;
    for (int worker = 0; worker < workers; worker++)
        samples +=
            fmax(0, self->progress[worker] - passes_of(run, run->start->passes, run->start->extra_steps)) *
            (double)run->shard_samples[worker];
    point.samples += llround(samples);
    return point;
}

static void set_aside(monitor *self, int reporter)
{
    self->awaited -= !self->aside[reporter];
    self->missing -= !self->aside[reporter];
    self->aside[reporter] = true;
}

static bool complete_point(training *run)
{
    monitor *self = run->monitor;
    training_state *state = run->current;
    double now_s = 0;
    int64_t samples = 0;
    bool cut = true, mid_round = false;
    if (state->cut_short)
        g_array_set_size(state->curve, state->curve->len - 1);
    else if (state->previous && schedule_ends_on_rule(&run->settings, state->curve))
        ps_model_assign(state->previous, state->model);
    int64_t scheduled = schedule_next(&run->settings, training_last_point(state)->ticks);
    for (int i = 0; i < self->reporters; i++) {
        if (self->aside[i])
            continue;
        g_autoptr(GBytes) report = g_queue_pop_head(&self->waiting[i]);
        report_header header = absorb(state, report);
        now_s = fmax(now_s, header.now_s);
        samples = MAX(samples, header.samples);
        cut &= header.cut;
        mid_round |= header.mid_round;
        self->missing += !self->waiting[i].length;
        if (header.last)
            set_aside(self, i);
    }
    state->ticks = training_ticks(&run->settings, state->passes, state->rounds);
    training_point point = count_costs(run, now_s);
    point.samples = samples ? samples : point.samples;
    score(run, state, &point);
    g_array_append_val(state->curve, point);
    state->cut_short = mid_round || (training_is_at_limit(&run->settings, state->ticks, state->passes) &&
                                     state->ticks < scheduled);
    run->status = stopping_status(run, state, cut);
    return !cut || run->status == TRAINING_DIVERGED || !run->on_cut || run->on_cut(run, run->context);
}

bool monitor_observe(void *context, int rank, const void *data, size_t size_bytes)
{
    training *run = context;
    monitor *self = run->monitor;
    const report_header *header = data;
    if (run->status != TRAINING_RUNNING)
        return false;
    if (header->is_note) {
        protocol_of(&run->settings)
            ->take_note(run, rank, (wire_reader){(const uint8_t *)(header + 1), size_bytes - sizeof *header});
        return true;
    }
    self->tallies[rank] = header->tally;
    run->current->max_staleness = MAX(run->current->max_staleness, header->max_staleness);
    if (header->reporter < run->settings.roles.workers)
        self->progress[header->reporter] = passes_of(run, header->passes, header->extra_steps);
    if (header->aside) {
        set_aside(self, header->reporter);
    } else {
        self->missing -= !self->waiting[header->reporter].length;
        g_queue_push_tail(&self->waiting[header->reporter], g_bytes_new(data, size_bytes));
    }
    while (self->awaited && !self->missing && run->status == TRAINING_RUNNING)
        if (!complete_point(run))
            return false;
    return run->status == TRAINING_RUNNING;
}
