/* Weighted updates that are sent early. Each worker pulls the sum of some rows to a goal, many times a clock,
 * and the weights average their moves. */
#include "support/servers.h"

#define GOAL 1.0
enum { WORKERS = 8, ROWS = 8, QUANTA = 50, CLOCKS = 3 };

static double after_first_clock, last_seen[WORKERS];
static double quantum_flops;

static double sum_of_rows(gradlab_table *table)
{
    double sum = 0;
    gradlab_get_rows(table, NULL, ROWS);
    for (int row = 0; row < ROWS; row++)
        sum += gradlab_get(table, row, 0);
    return sum;
}

static void pull_to_the_goal(gradlab_worker *worker)
{
    gradlab_table *table = gradlab_open(worker, "cells");
    gradlab_weigh(table, 1.0 / WORKERS);
    for (int clock = 0; clock < CLOCKS; clock++) {
        for (int quantum = 0; quantum < QUANTA; quantum++) {
            double gap = GOAL - sum_of_rows(table);
            for (int row = 0; row < ROWS; row++)
                gradlab_inc(table, row, 0, gap / 2 / ROWS);
            gradlab_compute(worker, quantum_flops);
        }
        gradlab_barrier(worker);
        last_seen[gradlab_worker_index(worker)] = sum_of_rows(table);
        if (clock == 0)
            after_first_clock = sum_of_rows(table);
    }
}

static void run_pulls(ps_config config, double flops, uint64_t schedule)
{
    g_autoptr(ps_model) model = ps_model_new(&(ps_table_spec){"cells", GRADLAB_DOUBLES, ROWS, 1}, 1);
    config.workers = WORKERS;
    config.push = true;
    config.budget_Bps = 1e12;
    config.latency_s = 1e-4;
    config.priority.member = family_find(&ps_priorities, "magnitude", NULL);
    config.initial = model;
    quantum_flops = flops;
    g_auto(cluster_outcome) outcome =
        run_servers((server_test){config, pull_to_the_goal, .schedule = schedule});
    g_assert_null(outcome.stall);
}

/* Nothing arrives within so short a clock, so each worker closes the gap once, as it would without early
 * sends. */
static void unheard_workers_close_the_gap_once(void)
{
    run_pulls((ps_config){.servers = 1}, 1000, 0);
    g_assert_cmpfloat_with_epsilon(after_first_clock, GOAL, 1e-12);
}

static void check_settling(ps_config layout, double flops, uint64_t schedule)
{
    run_pulls(layout, flops, schedule);
    /* No surplus outlives its clock. */
    for (int worker = 0; worker < WORKERS; worker++)
        g_assert_cmpfloat_with_epsilon(last_seen[worker], last_seen[0], 1e-12);
    /* No slower than if one worker's move counted in each clock. */
    g_assert_cmpfloat_with_epsilon(last_seen[0], GOAL, pow(1 - 1.0 / WORKERS, CLOCKS));
}

static void the_sum_settles_whatever_the_delays(void)
{
    const ps_config layouts[] = {{.servers = 1},
                                 {.servers = 4},
                                 {.servers = 1, .colocated = true},
                                 {.servers = WORKERS, .colocated = true},
                                 {.servers = 2, .fan_in = 2}};
    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++)
        for (int flops = 1000; flops <= 100000; flops *= 9)
            for (int schedule = 0; schedule <= 1; schedule++)
                check_settling(layouts[i], flops, schedule);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/surplus/once", unheard_workers_close_the_gap_once);
    g_test_add_func("/surplus/delays", the_sum_settles_whatever_the_delays);
    return g_test_run();
}
