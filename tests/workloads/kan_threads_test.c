/* Small, so that it can run under ThreadSanitizer. */
#include "support/train.h"
#include "workloads/kan/kernel.h"

#include <pthread.h>

enum { THREADS = 4, STEPS = 100000 };

/* One edge of two nodes, which share a record in the middle of their domain equally. */
static const kan_network one_edge = {
    1, {{.inputs = 1, .units = 1, .nodes = 2, .width = 1, .highs = 1, .first_node = 2}}};

/* Beside this target the prediction is lost in rounding, so every step's delta is exactly 1. */
static void *add_ones(void *model)
{
    g_autoptr(kan_scratch) scratch = kan_scratch_new(&one_edge);
    for (int step = 0; step < STEPS; step++)
        kan_learn(scratch, model, true, (const float[]){0, 0x1p60F}, 0x1p-60F);
    return NULL;
}

static void no_update_is_lost(void)
{
    float model[] = {-KAN_INPUT_END, KAN_INPUT_END, 0, 0};
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        g_assert_cmpint(pthread_create(&threads[i], NULL, add_ones, model), ==, 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    g_assert_cmpfloat(model[2], ==, 0.5 * THREADS * STEPS);
    g_assert_cmpfloat(model[3], ==, 0.5 * THREADS * STEPS);
}

typedef struct {
    net base;
    net_task task;
} lone_rank;

static void observe(net *self, const void *data, size_t size_bytes)
{
    const net_task *task = &((lone_rank *)self)->task;
    self->halted = !task->observer(task->context, 0, data, size_bytes);
}

static void threads_learn_together(void)
{
    training_settings settings =
        train_defaults("kan", "threads", (const char *[]){"generated:triangle,rows=4000", NULL});
    settings.workers = THREADS;
    WORKLOAD_SETTINGS(kan_settings, &settings)->shape = "16x1";
    WORKLOAD_SETTINGS(kan_settings, &settings)->nodes = "3x10";
    WORKLOAD_SETTINGS(kan_settings, &settings)->candidates = 2;
    settings.stop.passes = 10;
    g_autoptr(dataset) data = train_load(&settings);
    g_autoptr(training) run = train_prepare(settings, data);
    lone_rank rank = {{&(const net_ops){.observe = observe}, .size = 1}, training_task(run)};
    rank.task.body(&rank.base, run);
    const training_point *last = training_last_point(run->current);
    g_assert_cmpint(last->samples, ==, 40000);
    g_assert_cmpfloat(last->elapsed_s, >, 0);
    /* The area of a random triangle in the unit square has mean 11/144 and mean square 1/96. */
    g_test_message("RMSE %g", last->objective);
    g_assert_cmpfloat(last->objective, <, 0.9 * sqrt(1.0 / 96 - pow(11.0 / 144, 2)));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/kan/threads/nothing-lost", no_update_is_lost);
    g_test_add_func("/kan/threads/learn", threads_learn_together);
    return g_test_run();
}
