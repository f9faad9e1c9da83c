/* Real threads of one rank learn on one model without locks. Nothing is simulated: time is the wall clock's,
 * stopped while the objective is evaluated, and with several threads no two runs are alike. */
#include "training/protocol.h"
#include "training/trainer.h"

#include <pthread.h>

enum { MOST_THREADS = 1024 };

typedef struct {
    bool atomics;
} threads_settings;

static const gradlab_flag flags[] = {{"atomics", GRADLAB_SWITCH, offsetof(threads_settings, atomics),
                                      "whether threads use them; a lone one need not", .preset = "yes"},
                                     {0}};

/* The rank as a learner sees it. */
typedef struct {
    net base, *rank;
    double elapsed_s;
    gradlab_worker *worker;
    learner *student;
    int64_t first_step, end_step;
    pthread_t id;
} thread;

static double now(net *self)
{
    return ((thread *)self)->elapsed_s;
}

static void observe(net *self, const void *data, size_t size_bytes)
{
    net_observe(((thread *)self)->rank, data, size_bytes);
}

static void *take_steps(void *context)
{
    thread *self = context;
    learner_steps(self->student, self->first_step, self->end_step, true);
    return NULL;
}

/* Returns the seconds that the passes took. */
static double run_passes(const training *run, thread *threads, int64_t first_step, int64_t end_step)
{
    int64_t start_us = g_get_monotonic_time();
    for (thread *each = threads; each < threads + run->settings.workers; each++) {
        each->first_step = first_step;
        each->end_step = end_step;
        int failure = pthread_create(&each->id, NULL, take_steps, each);
        if (failure)
            g_error("cannot start a thread: %s", g_strerror(failure));
    }
    for (int i = 0; i < run->settings.workers; i++)
        pthread_join(threads[i].id, NULL);
    return (double)(g_get_monotonic_time() - start_us) / G_USEC_PER_SEC;
}

static void run_rank(const training *run, net *self)
{
    static const net_ops stopwatch = {.now = now, .observe = observe};
    const training_settings *settings = &run->settings;
    g_autoptr(ps_model) model = ps_model_copy(run->start->model, 0, 1);
    g_autoptr(gradlab_state) state = state_new();
    g_autofree thread *threads = g_new(thread, settings->workers);
    for (int i = 0; i < settings->workers; i++) {
        threads[i] = (thread){.base = {&stopwatch, i, settings->workers}, .rank = self};
        threads[i].worker = ps_worker_alone(&threads[i].base, model);
        threads[i].student = learner_new(run, threads[i].worker, i, state);
    }
    double elapsed_s = 0;
    int64_t step = run->start->passes * run->steps_per_pass + run->start->extra_steps;
    for (int64_t passes = run->start->passes; passes < settings->stop.limit && !self->halted;) {
        passes = monitor_next_point(settings, passes);
        elapsed_s += run_passes(run, threads, step, passes * run->steps_per_pass);
        step = passes * run->steps_per_pass;
        for (int i = 0; i < settings->workers; i++) {
            threads[i].elapsed_s = elapsed_s;
            threads[i].base.tally.compute_s = elapsed_s * settings->workers; /* the whole rank's */
            monitor_send(&threads[i].base, &(monitor_report){.reporter = i,
                                                             .cut = settings->stop.checkpoints,
                                                             .passes = passes,
                                                             .rounds = passes,
                                                             .model = i == 0 ? model : NULL});
        }
    }
    for (int i = 0; i < settings->workers; i++) {
        learner_free(threads[i].student);
        ps_worker_free(threads[i].worker);
    }
}

static bool resolve(training_settings *settings, G_GNUC_UNUSED const dataset *data, GError **error)
{
    if (!settings->batch)
        settings->batch = 1;
    settings->local_steps = 1;
    if (!trainer_of(settings)->has_atomic_kernel)
        return fail_input(error, "%s cannot learn on a model that threads share; use another --method",
                          training_workload(settings)->about.name);
    if (settings->workers > MOST_THREADS)
        return fail_input(error, "%d threads are above the limit of %d", settings->workers, MOST_THREADS);
    if (settings->stop.rounds)
        return fail_input(error, "threads exchange nothing, so they have no --rounds; give --passes");
    bool atomic = METHOD_SETTINGS(threads_settings, settings)->atomics;
    settings->roles = (training_roles){.ranks = 1,
                                       .workers = settings->workers,
                                       .rounds_per_pass = 1,
                                       .synchronous = true,
                                       .measured = true};
    settings->sharing = (table_sharing){.copies = 1, .shards = 1, .atomic = atomic};
    return atomic || settings->workers == 1 ||
           fail_input(error, "threads would lose updates without atomics, so --atomics no needs --workers 1");
}

const gradlab_method method_threads = {
    .about = {"threads", "real threads on one model of atomics, timed on the wall clock",
              GRADLAB_FLAGS(flags, threads_settings), .stands_apart = true},
    .protocol = &(const protocol){.resolve = resolve, .run = run_rank}};
