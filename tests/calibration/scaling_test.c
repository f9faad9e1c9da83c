/* Calibrations on a few nodes must predict many. The made-up clusters follow formulas of their own, which no
 * algorithm of gradlab's has, and their tables carry noise. */
#include "support/paths.h"
#include "support/program.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>
#include <string.h>

typedef struct {
    const char *name;
    bool is_nccl;
    int ranks_per_node, largest_octave;
    double (*time_us)(double ranks_per_node, double nodes, double size_bytes);
} made_up_cluster;

/* The fastest of a ring and a tree in three protocols, which trade latency for bandwidth. */
static double gpus_us(double per_node, double nodes, double size_bytes)
{
    static const struct {
        double base_us, inner_us, outer_us, share;
    } protocols[] = {{6.6, 0.6, 5, 0.35}, {14, 1.5, 8, 0.9}, {20, 3.4, 20, 1}};
    double ranks = per_node * nodes, best_us = INFINITY;
    for (size_t i = 0; i < G_N_ELEMENTS(protocols); i++) {
        double vector_us = size_bytes / ((nodes > 1 ? 48e3 : 230e3) * protocols[i].share);
        double ring_us = 2 * (ranks - nodes) * protocols[i].inner_us +
                         1.2 * (nodes - 1) * protocols[i].outer_us + 2 * (ranks - 1) / ranks * vector_us;
        double tree_us = 2 * (per_node - 1) * protocols[i].inner_us +
                         2 * log2(nodes) * protocols[i].outer_us + (nodes == 2 ? 1.3 : 2.35) * vector_us;
        best_us = fmin(best_us, protocols[i].base_us + fmin(ring_us, tree_us));
    }
    return best_us;
}

/* With a handshake above 8 KiB, and `sharing` messages on one link. */
static double message_us(bool inside, double size_bytes, double sharing)
{
    return inside ? 0.3 + 0.8 * (size_bytes > 8192) + sharing * size_bytes / 5e3
                  : 2 + 3 * (size_bytes > 8192) + sharing * size_bytes / 12e3;
}

static double halving_us(bool inside, double peers, double size_bytes, double sharing)
{
    double total_us = 0;
    for (int parts = 2; parts <= peers; parts *= 2)
        total_us += 2 * message_us(inside, size_bytes / parts, sharing);
    return total_us;
}

/* A tree in each node, which slows once the vector leaves the cache, and then one leader for each node. */
static double leaders_us(double per_node, double nodes, double size_bytes)
{
    double inside_us = 2 * log2(per_node) * message_us(true, size_bytes, size_bytes > 262144 ? 1.5 : 1);
    return inside_us + (size_bytes < 2048 ? log2(nodes) * message_us(false, size_bytes, 1)
                                          : halving_us(false, nodes, size_bytes, 1));
}

/* A library that ignores nodes, so that all the ranks of one share its link and its memory. */
static double crowd_us(double per_node, double nodes, double size_bytes)
{
    if (size_bytes < 4096)
        return log2(per_node) * message_us(true, size_bytes, 2) +
               log2(nodes) * (message_us(false, size_bytes, per_node) + 0.02 * per_node);
    return halving_us(true, per_node, size_bytes, 4) +
           halving_us(false, nodes, size_bytes / per_node, per_node);
}

static const made_up_cluster clusters[] = {{"gpus", true, 8, 32, gpus_us},
                                           {"leaders", false, 128, 22, leaders_us},
                                           {"crowd", false, 128, 22, crowd_us}};

static void append_table(GString *log, const made_up_cluster *of, int nodes, int least_octave, GRand *noise)
{
    int ranks = nodes * of->ranks_per_node;
    if (of->is_nccl) {
        g_string_append(log, "# Collective test starting: all_reduce_perf\n");
        for (int rank = 0; rank < ranks; rank++)
            g_string_append_printf(log, "#  Rank %d Group 0 Pid 1 on node%d device 0 [0] GPU\n", rank,
                                   rank / of->ranks_per_node);
        g_string_append(log, "# size count type redop root time algbw busbw #wrong\n"
                             "# (B) (elements) (us) (GB/s) (GB/s)\n");
    } else {
        g_string_append_printf(log,
                               "# Benchmarking Allreduce\n# #processes = %d\n"
                               "#bytes #repetitions t_min[usec] t_max[usec] t_avg[usec]\n",
                               ranks);
    }
    for (int octave = least_octave; octave <= of->largest_octave; octave++) {
        double size_bytes = ldexp(1, octave);
        double time_us = of->time_us(of->ranks_per_node, nodes, size_bytes) *
                         (noise ? g_rand_double_range(noise, 0.93, 1.07) : 1);
        double rate = size_bytes / time_us / 1e3;
        if (of->is_nccl)
            g_string_append_printf(log, "%.0f %.0f float sum -1 %.2f %.2f %.2f 0\n", size_bytes,
                                   size_bytes / 4, time_us, rate, rate * 2 * (ranks - 1) / ranks);
        else
            g_string_append_printf(log, "%.0f 100 %.2f %.2f %.2f\n", size_bytes, time_us, time_us, time_us);
    }
}

/* Writes $SCRATCH/log.txt, with a table for each doubling of the nodes. */
static void write_log(const made_up_cluster *of, int least_nodes, int most_nodes, int least_octave)
{
    g_autoptr(GString) log = g_string_new(NULL);
    g_autoptr(GRand) noise = g_rand_new_with_seed(1);
    for (int nodes = least_nodes; nodes <= most_nodes; nodes *= 2)
        append_table(log, of, nodes, least_octave, noise);
    g_free(scratch_file("log.txt", log->str));
}

/* The median and the worst error of the rows on that many ranks, from a size up. */
static double median_error(const json_t *rows, int machines, double from_bytes, double *worst)
{
    g_autofree double *errors = g_new(double, json_array_size(rows));
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (row_number(row, "machines") == machines && row_number(row, "size_bytes") >= from_bytes)
            errors[count++] = fabs(row_number(row, "relative_error"));
    }
    g_assert_cmpuint(count, >, 0);
    if (worst)
        *worst = gsl_stats_max(errors, 1, count);
    return gsl_stats_median(errors, 1, count);
}

static void test_few_nodes_predict_many(const void *data)
{
    const made_up_cluster *of = data;
    int per_node = of->ranks_per_node, nodes = g_test_thorough() || of->is_nccl ? 64 : 16;
    write_log(of, 1, 4, 3);
    g_autofree char *option = of->is_nccl ? g_strdup("") : g_strdup_printf("--ranks-per-node %d", per_node);
    g_autoptr(json_t) own =
        program_rows("calibrate $SCRATCH/log.txt %s --output $SCRATCH/fitted.json", option);
    for (int measured = 1; measured <= 4; measured *= 2)
        g_assert_cmpfloat(median_error(own, measured * per_node, 0, NULL), <, 0.1);
    g_autoptr(json_t) rows =
        program_rows("collective allreduce --platform $SCRATCH/fitted.json --machines %d --size 8..%.0f:x4",
                     nodes * per_node, ldexp(1, of->largest_octave));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        double true_s = 1e-6 * of->time_us(per_node, nodes, row_number(row, "size_bytes"));
        row_set_number(row, "relative_error", row_number(row, "simulated_s") / true_s - 1);
    }
    double error = median_error(rows, nodes * per_node, 0, NULL);
    g_test_message("%s on %d nodes: %.1f%% at the median", of->name, nodes, 100 * error);
    g_assert_cmpfloat(error, <, 0.25);
}

/* The tables have powers of two only. A time between two of them must be near the line between theirs. */
static void test_between_measured_sizes(const void *data)
{
    const made_up_cluster *of = data;
    write_log(of, 1, 4, 3);
    g_autoptr(json_t) own = program_rows(
        "calibrate $SCRATCH/log.txt --ranks-per-node %d --output $SCRATCH/fitted.json", of->ranks_per_node);
    g_autoptr(GString) sizes = g_string_new("1024");
    for (int octave = 10; octave < MIN(of->largest_octave, 27); octave++)
        g_string_append_printf(sizes, ",%d,%d,%d,%d", 33 << (octave - 5), 45 << (octave - 5),
                               63 << (octave - 5), 2 << octave);
    g_autoptr(json_t) rows =
        program_rows("collective allreduce --platform $SCRATCH/fitted.json --machines %d --size %s",
                     4 * of->ranks_per_node, sizes->str);
    g_assert_cmpuint(json_array_size(rows), >, 40);
    for (size_t i = 0; i + 1 < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i), *below = json_array_get(rows, i / 4 * 4);
        double below_s = row_number(below, "simulated_s"), time_s = row_number(row, "simulated_s");
        double above_s = row_number(json_array_get(rows, i / 4 * 4 + 4), "simulated_s");
        double share = row_number(row, "size_bytes") / row_number(below, "size_bytes") - 1;
        g_assert_cmpfloat(time_s, >, 0.95 * fmin(below_s, above_s));
        g_assert_cmpfloat(time_s, <, 1.05 * fmax(below_s, above_s));
        g_assert_cmpfloat_with_epsilon(time_s / (below_s + share * (above_s - below_s)), 1, 0.2);
    }
}

static double dipping_us(double per_node, double nodes, double size_bytes)
{
    return gpus_us(per_node, nodes, size_bytes) * (nodes == 2 && size_bytes == 0x1p20 ? 8 : 1);
}

static void test_dips_are_named(void)
{
    write_log(&(made_up_cluster){"dipping", true, 8, 24, dipping_us}, 1, 4, 3);
    assert_exits(
        0,
        "on 16 ranks: the platform does not reproduce sizes that took much longer than a larger one: 1 MiB (",
        "gradlab calibrate $SCRATCH/log.txt");
}

static void test_estimates_stay_near_simulations(void)
{
    write_log(&clusters[0], 1, 32, 3);
    g_autoptr(json_t) quick = program_rows("calibrate $SCRATCH/log.txt --fit-up-to 32");
    g_autoptr(json_t) plain = program_rows("calibrate $SCRATCH/log.txt --fit-up-to 32 --simulate-all yes");
    int estimates = 0;
    for (size_t i = 0; i < json_array_size(plain); i++) {
        const json_t *one = json_array_get(quick, i), *other = json_array_get(plain, i);
        g_assert_cmpstr(row_text(other, "time_from"), ==, "simulation");
        g_assert_cmpint(json_is_true(json_object_get(one, "fitted")), ==, row_number(one, "machines") <= 32);
        estimates += g_str_equal(row_text(one, "time_from"), "estimate");
        g_assert_cmpfloat_with_epsilon(row_number(one, "simulated_s") / row_number(other, "simulated_s"), 1,
                                       0.1);
    }
    g_assert_cmpint(estimates, >, 30);
}

static json_t *fitted_options(const char *note)
{
    assert_exits(0, note, "gradlab calibrate $SCRATCH/log.txt --output $SCRATCH/fitted.json");
    g_autofree char *path = scratch_path("fitted.json");
    g_autoptr(json_t) platform = json_load_file(path, 0, NULL);
    return json_incref(json_object_get(platform, "options"));
}

static void test_invents_nothing(void)
{
    write_log(&clusters[0], 2, 2, 3);
    g_autoptr(json_t) one_count = fitted_options("cannot tell the inside of a node from the network");
    g_assert_null(json_object_get(one_count, "inner-latency"));
    g_autoptr(json_t) rows =
        program_rows("collective allreduce --platform $SCRATCH/fitted.json --machines 64");
    g_assert_cmpstr(row_text(json_array_get(rows, 0), "extrapolated"), ==, "machines");
    g_assert_true(json_is_null(json_object_get(json_array_get(rows, 0), "expected_error")));
    write_log(&clusters[0], 1, 2, 3);
    assert_exits(0, "a third", "gradlab calibrate $SCRATCH/log.txt");
    write_log(&clusters[0], 1, 4, 30);
    g_autoptr(json_t) large = fitted_options("too large to show a latency");
    g_assert_cmpstr(row_text(large, "latency"), ==, "0 s");
    assert_exits(2, "leaves no allreduce to fit", "gradlab calibrate $SCRATCH/log.txt --fit-up-to 4");
}

static double fitted_time_s(const char *arguments)
{
    g_autoptr(json_t) rows = program_rows("%s --platform $SCRATCH/fitted.json", arguments);
    return row_number(json_array_get(rows, 0), "simulated_s");
}

static void test_one_node_gives_the_inner_link(void)
{
    write_log(&clusters[0], 1, 1, 3);
    g_autoptr(json_t) options = fitted_options("says nothing of the network between nodes");
    g_assert_null(json_object_get(options, "latency"));
    g_assert_cmpfloat(row_number(options, "ranks-per-node"), ==, 8);
    static const char *const inside[] = {"", "--ranks-per-node 8", "--latency 1ms --bandwidth 1Gbps"};
    for (size_t i = 0; i < G_N_ELEMENTS(inside); i++) {
        g_autofree char *run = g_strconcat("collective allreduce --machines 8 --size 1GiB ", inside[i], NULL);
        g_assert_cmpfloat_with_epsilon(1e6 * fitted_time_s(run) / gpus_us(8, 1, 0x1p30), 1, 0.1);
    }
    static const char *const across[] = {"collective allreduce --machines 9",
                                         "collective allreduce --machines 16 --bandwidth 800Gbps",
                                         "advise allreduce --machines 16", "ping-pong --ranks-per-node 1",
                                         "train timing --gradient-size 1MB --step-time 1s --workers 16"};
    for (size_t i = 0; i < G_N_ELEMENTS(across); i++)
        assert_exits(2, "--latency and --bandwidth, or calibrate on two nodes",
                     "gradlab %s --platform $SCRATCH/fitted.json", across[i]);
    g_assert_cmpfloat_with_epsilon(
        fitted_time_s("ping-pong --ranks-per-node 1 --latency 1ms --bandwidth 1GB/s --size 1MB"), 2e-3, 1e-9);
    write_log(&clusters[0], 1, 2, 3);
    assert_exits(2, "only tables from one node", "gradlab calibrate $SCRATCH/log.txt --fit-up-to 8");
}

/* Both on links of 2 us and 100 GB/s. */
static double ring_us(double per_node, double nodes, double size_bytes)
{
    double ranks = per_node * nodes;
    return 2 * (ranks - 1) * (2 + size_bytes / ranks / 1e5);
}

static double log_depth_us(double per_node, double nodes, double size_bytes)
{
    double ranks = per_node * nodes;
    return 2 * log2(ranks) * 2 + 2 * (ranks - 1) / ranks * size_bytes / 1e5;
}

static void assert_lone_table_predicts(made_up_cluster of, int nodes, const char *arguments, double true_us)
{
    g_autoptr(GString) log = g_string_new(NULL);
    append_table(log, &of, nodes, 10, NULL);
    g_free(scratch_file("log.txt", log->str));
    json_decref(fitted_options("one rank count cannot show"));
    g_assert_cmpfloat_with_epsilon(1e6 * fitted_time_s(arguments) / true_us, 1, 0.01);
}

static void test_nccl_at_one_count(void)
{
    assert_lone_table_predicts((made_up_cluster){"", true, 8, 30, ring_us}, 1, "ping-pong --size 100kB", 3);
    assert_lone_table_predicts((made_up_cluster){"", true, 1, 30, ring_us}, 8, "ping-pong --size 100kB", 3);
    assert_lone_table_predicts((made_up_cluster){"", true, 1, 30, log_depth_us}, 16,
                               "collective allreduce --machines 256 --size 1KiB", 32.02);
}

static void test_alps_as_in_the_manual(void)
{
    g_autofree char *folder = shared_path("measured/alps"), *path = source_path("docs/calibration.md");
    g_autofree char *manual = NULL;
    if (!folder)
        return;
    g_assert_true(g_file_get_contents(path, &manual, NULL, NULL));
    g_autoptr(json_t) rows =
        program_rows("calibrate '%s'/*_nodes.txt --fit-up-to 16 --simulate-all yes", folder);
    static const int counts[] = {1, 2, 4, 16, 64, 256};
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        int nodes = counts[i];
        double worst, worst_large, median = median_error(rows, 4 * nodes, 0, &worst);
        median_error(rows, 4 * nodes, 0x1p30, &worst_large);
        g_assert_cmpfloat(median, <, nodes <= 4 ? 0.1 : 0.25);
        g_assert_true(nodes > 64 || worst_large < 0.08);
        g_autofree char *line = g_strdup_printf("| %d | %s | %.0f%% | %.0f%% | %.0f%% |", nodes,
                                                nodes <= 4 ? "fitted" : "predicted", 100 * median,
                                                100 * worst, 100 * worst_large);
        if (!strstr(manual, line))
            g_test_fail_printf("the manual lacks the row %s", line);
    }
}

static void test_measured_tables_are_reproduced(void)
{
    static const char *const cases[] = {"p4de.*", "p5.*", "infiniband100.* --machines 64 --ranks-per-node 32",
                                        "roce25.* --machines 64 --ranks-per-node 32",
                                        "efa.* --machines 3072 --ranks-per-node 96"};
    g_autofree char *folder = shared_path("measured");
    for (size_t i = 0; folder && i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_t) rows = program_rows("calibrate '%s'/%s", folder, cases[i]), table = json_array();
        for (size_t r = 0; r < json_array_size(rows); r++) {
            json_t *row = json_array_get(rows, r);
            json_array_append(table, row);
            if (g_strcmp0(row_text(row, "benchmark"), row_text(json_array_get(rows, r + 1), "benchmark")) ==
                0)
                continue;
            g_assert_cmpfloat(median_error(table, (int)row_number(row, "machines"), 0, NULL), <, 0.1);
            json_array_clear(table);
        }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(clusters); i++) {
        g_autofree char *name = g_strconcat("/few-nodes-predict-many/", clusters[i].name, NULL);
        g_test_add_data_func(name, &clusters[i], test_few_nodes_predict_many);
        g_autofree char *between = g_strconcat("/between-measured-sizes/", clusters[i].name, NULL);
        g_test_add_data_func(between, &clusters[i], test_between_measured_sizes);
    }
    g_test_add_func("/dips-are-named", test_dips_are_named);
    g_test_add_func("/estimates-stay-near-simulations", test_estimates_stay_near_simulations);
    g_test_add_func("/invents-nothing", test_invents_nothing);
    g_test_add_func("/one-node-gives-the-inner-link", test_one_node_gives_the_inner_link);
    g_test_add_func("/nccl-at-one-count", test_nccl_at_one_count);
    g_test_add_func("/alps-as-in-the-manual", test_alps_as_in_the_manual);
    g_test_add_func("/measured-tables-are-reproduced", test_measured_tables_are_reproduced);
    return g_test_run();
}
