/* Work on a pool of threads: all of it is done, at once where it can be, and the run cannot tell. */
#include "support/memory_cluster.h"

enum { RANKS = 5, STEPS = 30, LOOP = 100 };

typedef struct {
    pool *threads;
    int calls[LOOP][LOOP];
} nest;

static void count_call(void *calls, size_t index)
{
    ((int *)calls)[index]++;
}

static void inner_loop(void *context, size_t index)
{
    nest *self = context;
    pool_for(self->threads, index, count_call, self->calls[index]);
}

static void test_loops_visit_each_index_once(void)
{
    g_assert_null(pool_new(1));
    for (int threads = 1; threads <= 5; threads++) {
        g_autoptr(pool) shared = pool_new(threads);
        g_autofree nest *loops = g_new0(nest, 1);
        loops->threads = shared;
        pool_for(shared, LOOP, inner_loop, loops);
        for (int outer = 0; outer < LOOP; outer++)
            for (int inner = 0; inner < LOOP; inner++)
                g_assert_cmpint(loops->calls[outer][inner], ==, inner < outer);
    }
}

/* Ends only if every rank's work runs at the same time. */
static void meet(void *context)
{
    atomic_int *arrived = context;
    for (++*arrived; *arrived < RANKS;)
        g_usleep(100);
}

static void work_together(net *self, void *context)
{
    net_compute_with(self, 1e3 * (1 + self->rank), meet, context);
}

static void test_ranks_work_at_once(void)
{
    g_autoptr(pool) threads = pool_new(RANKS);
    atomic_int arrived = 0;
    net_task task = {RANKS, &arrived, work_together, .threads = threads};
    g_auto(cluster_outcome) outcome = memory_run_fixed(&task, &(platform_settings){.speed_flops = 1e3});
    g_assert_cmpfloat(outcome.elapsed_s, ==, RANKS);
}

typedef struct {
    pool *threads;
    int reports_wanted;
    GString *log;
} relay;

static void stir(void *context)
{
    uint64_t *value = context;
    for (int i = 0; i < 5000; i++)
        *value = *value * 6364136223846793005u + 1;
}

/* Each value depends on the order in which messages arrive. */
static void stir_and_pass_on(net *self, G_GNUC_UNUSED void *context)
{
    uint64_t value = self->rank;
    for (int step = 0; step < STEPS && !self->halted; step++) {
        net_compute_with(self, 1e5 * (step % 3), stir, &value);
        net_send(self, (self->rank + 1 + step % 2) % RANKS, g_bytes_new(&value, sizeof value), sizeof value);
        for (net_event event; (event = net_next(self, 0)).kind <= NET_SENT; g_bytes_unref(event.message))
            value =
                3 * value + (event.message ? *(const uint64_t *)g_bytes_get_data(event.message, NULL) : 1);
        net_observe(self, (double[]){net_now(self), (double)value}, 2 * sizeof(double));
    }
}

static bool log_report(void *context, int rank, const void *data, G_GNUC_UNUSED size_t size_bytes)
{
    relay *self = context;
    int calls[LOOP] = {0};
    pool_for(self->threads, LOOP, count_call, calls);
    const double *report = data;
    g_string_append_printf(self->log, "%d %a %a %d\n", rank, report[0], report[1], calls[LOOP - 1]);
    return --self->reports_wanted > 0;
}

static char *log_of(int threads, int seed)
{
    g_autoptr(pool) shared = pool_new(threads);
    relay run = {shared, seed % 2 ? 7 * seed : RANKS * STEPS, g_string_new(NULL)};
    net_task task = {RANKS, &run, stir_and_pass_on, .observer = log_report, .threads = shared};
    g_auto(cluster_outcome) outcome = memory_run_random(&task, seed);
    g_assert_cmpint(run.reports_wanted, ==, 0);
    g_string_append_printf(run.log, "%a", outcome.elapsed_s);
    return g_string_free(run.log, false);
}

static void test_threads_change_nothing(void)
{
    for (int seed = 0; seed < 12; seed++) {
        g_autofree char *plain = log_of(1, seed), *threaded = log_of(2 + seed % 3, seed);
        g_assert_cmpstr(threaded, ==, plain);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/threads/loops-visit-each-index-once", test_loops_visit_each_index_once);
    g_test_add_func("/threads/ranks-work-at-once", test_ranks_work_at_once);
    g_test_add_func("/threads/change-nothing", test_threads_change_nothing);
    return g_test_run();
}
