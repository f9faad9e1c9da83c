#include "calibration/speeds.h"

#include "lab/store/row.h"

#include <errno.h>
#include <math.h>
#include <sys/mman.h>
#include <time.h>

enum { TRIES = 3 };

/* Small enough to be quick, and large enough to leave the nearer caches. */
static const struct {
    const char *workload, *data;
    int passes;
} trials[] = {
    {"linear", "generated:regression,rows=50000", 100},
    {"logistic", "generated:classification,rows=50000", 10},
    {"mf", "generated:ratings,rows=200000", 10},
    {"lda", "generated:corpus,rows=2000", 5},
    {"kan", "generated:determinant,rows=50000", 5},
};

/* A cluster that runs its tasks on another and keeps their time. It lives where the trial's process and
 * this one both see it. */
static struct stopwatch {
    const cluster *inner;
    const net_task *task;
    double started_s, observing_s, best_flops;
} * watch;

static double processor_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void timed_body(net *self, void *context)
{
    watch->started_s = fmin(watch->started_s, processor_s());
    watch->task->body(self, context);
}

static bool untimed_observer(void *context, int rank, const void *data, size_t size_bytes)
{
    double before_s = processor_s();
    bool goes_on = watch->task->observer(context, rank, data, size_bytes);
    watch->observing_s += processor_s() - before_s;
    return goes_on;
}

static bool run_timed(const platform_settings *platform, uint64_t seed, const net_task *task,
                      cluster_outcome *outcome, GError **error)
{
    *watch = (struct stopwatch){watch->inner, task, INFINITY, 0, watch->best_flops};
    net_task timed = {task->ranks, task->context, timed_body, .observer = untimed_observer};
    if (!watch->inner->run(platform, seed, &timed, outcome, error))
        return false;
    double spent_s = processor_s() - watch->started_s - watch->observing_s, flops = 0;
    for (int rank = 0; rank < task->ranks; rank++)
        flops += outcome->tallies[rank].compute_s * platform->speed_flops;
    watch->best_flops = fmax(watch->best_flops, flops / spent_s);
    return true;
}

static bool measure_all(const lab *in, json_t *speeds, GError **error)
{
    cluster timing = *in->cluster;
    timing.run = run_timed;
    g_autoptr(lab) own = lab_new(&timing);
    own->jobs = own->threads = 1;
    own->quiet = true;
    for (size_t i = 0; i < G_N_ELEMENTS(trials); i++) {
        *watch = (struct stopwatch){.inner = in->cluster};
        g_autoptr(json_t) request =
            json_pack("{ss ss si si si}", "workload", trials[i].workload, "data", trials[i].data, "workers",
                      1, "passes", trials[i].passes, "tolerance", 0);
        for (int each = 0; each < TRIES; each++) {
            g_autoptr(json_t) rows = lab_rows(own, family_find(&studies, "train", NULL), request, error);
            if (!rows)
                return false;
        }
        row_set_count(speeds, trials[i].workload, llround(watch->best_flops));
    }
    return true;
}

json_t *speeds_measure(const lab *in, GError **error)
{
    watch = mmap(NULL, sizeof *watch, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (watch == MAP_FAILED) {
        fail_system(error, "cannot share memory with the runs: %s", g_strerror(errno));
        return NULL;
    }
    g_autoptr(json_t) speeds = json_object();
    bool measured = measure_all(in, speeds, error);
    munmap(watch, sizeof *watch);
    return measured ? g_steal_pointer(&speeds) : NULL;
}
