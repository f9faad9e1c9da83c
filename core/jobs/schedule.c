/* Greedy list scheduling: a dispatcher gives the next task to whichever worker has just finished. No schedule
 * beats max(total/p, longest), and Graham (1966) showed that this one takes at most 2 - 1/p times that, when
 * handing out a task is free and the workers are alike. */
#include "jobs/job.h"
#include "support/random.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_TASKS = 10000000 };

/* The message in both directions. A task without work sends the worker home. */
typedef struct {
    int64_t number;
    double flops;
} task;

static int64_t task_count(const job_settings *settings)
{
    int64_t p = settings->workers;
    return settings->lengths == TASKS_WORST_CASE ? p * (p - 1) + 1 : settings->tasks;
}

static int longer_first(const void *left, const void *right)
{
    const task *a = left, *b = right;
    return a->flops != b->flops ? (a->flops < b->flops) - (a->flops > b->flops)
                                : (int)(a->number - b->number);
}

/* In the order of dispatch, with a mean of `task_flops`; in the worst case p (p - 1) of that length are
 * followed by one p times as long. The caller frees them. */
static task *list_tasks(const job_settings *settings)
{
    int64_t count = task_count(settings);
    task *tasks = g_new(task, count);
    random_stream stream = random_open(settings->seed, "tasks", 0, 0);
    for (int64_t i = 0; i < count; i++) {
        double u = 1 - random_uniform(&stream), pareto = pow(u, -1 / 1.5) / 3;
        double lengths[] = {[TASKS_UNIFORM] = 2 * u,
                            [TASKS_HEAVY_TAILED] = pareto,
                            [TASKS_WORST_CASE] = i + 1 < count ? 1 : settings->workers};
        tasks[i] = (task){i + 1, settings->task_flops * lengths[settings->lengths]};
    }
    if (settings->longest_first)
        qsort(tasks, count, sizeof *tasks, longer_first);
    return tasks;
}

static void send_task(net *self, int peer, task sent)
{
    net_send(self, peer, g_bytes_new(&sent, sizeof sent), sizeof sent);
}

/* The sender, or -1 after a halt. */
static int receive_task(net *self, task *received)
{
    net_event event;
    while ((event = net_next(self, INFINITY)).kind != NET_RECEIVED)
        if (event.kind == NET_HALTED)
            return -1;
    *received = *(const task *)g_bytes_get_data(event.message, NULL);
    g_bytes_unref(event.message);
    return event.peer;
}

static void dispatch(net *self, const job_settings *settings)
{
    g_autofree task *tasks = list_tasks(settings);
    int64_t count = task_count(settings);
    for (int64_t i = 0; i < count + settings->workers; i++) {
        int worker = i < settings->workers ? (int)i : receive_task(self, &(task){0});
        if (worker < 0)
            return;
        send_task(self, worker, i < count ? tasks[i] : (task){0});
    }
}

static void work(net *self, const job_run *run)
{
    g_autoptr(GString) text = g_string_new(self->rank == 0 ? "worker,task,start_s,end_s\n" : "");
    double flops = 0;
    uint64_t done = 0;
    for (task next; receive_task(self, &next) >= 0 && next.flops > 0; done++) {
        g_string_append_printf(text, "%d,%" G_GINT64_FORMAT ",", self->rank, next.number);
        job_append_number(text, net_now(self));
        net_compute(self, next.flops);
        job_append_number(g_string_append_c(text, ','), net_now(self));
        g_string_append_c(text, '\n');
        flops += next.flops;
        send_task(self, run->settings->workers, next);
    }
    job_report(self, run, flops, done, text);
}

static void body(net *self, const job_run *run)
{
    if (self->rank == run->settings->workers)
        dispatch(self, run->settings);
    else
        work(self, run);
}

static int helpers(G_GNUC_UNUSED const job_settings *settings)
{
    return 1;
}

static bool check(const job_settings *settings, G_GNUC_UNUSED const void *data, GError **error)
{
    return task_count(settings) <= MOST_TASKS ||
           fail_input(error, "%" G_GINT64_FORMAT " tasks are above the limit of %d", task_count(settings),
                      MOST_TASKS);
}

static void assess(const job_run *run, json_t *row)
{
    const job_settings *settings = run->settings;
    g_autofree task *tasks = list_tasks(settings);
    double total = 0, longest = 0, p = settings->workers;
    for (int64_t i = 0; i < task_count(settings); i++) {
        total += tasks[i].flops;
        longest = MAX(longest, tasks[i].flops);
    }
    double lower_bound_s = MAX(total / p, longest) / settings->speed_flops;
    json_object_set_new(row, "lower_bound_s", json_real(lower_bound_s));
    json_object_set_new(row, "upper_bound_s", json_real((2 - 1 / p) * lower_bound_s));
}

const job job_schedule = {
    .about = {"schedule", "hand unequal tasks to whichever worker is free, beside the bound of 2 - 1/p",
              .reads = "tasks lengths task-work longest-first"},
    .check = check,
    .helpers = helpers,
    .body = body,
    .assess = assess,
    .only_simulated = true,
};
