/* The formats of platform files: the algorithms that format 2 keeps, and the times that format 1 gave. */
#include "support/paths.h"
#include "support/program.h"

#include <math.h>
#include <string.h>

#define TUNED(ranges)                                                                                        \
    "{\"format\": 2, \"options\": {\"latency\": \"1ms\", \"bandwidth\": \"1GB/s\"}, \"collectives\": "       \
    "{\"allreduce\": {\"measured_bytes\": [8, 1e9], \"measured_machines\": [2, 8], \"error_per_doubling\": " \
    "0.05, \"error_beyond_sizes\": 0.01, \"ranges\": [" ranges "]}}}"
#define RANGE(from, rivals) "{\"from_bytes\": " from ", \"fastest_of\": [" rivals "]}"
#define RIVAL(name) "{\"algorithm\": \"" name "\"}"

/* For 1 MB a ring takes 2(P-1)(1 + 1/P) ms and a tree 4 log2 P ms: the ring wins on 2 ranks, not on 32. */
static void test_platform_keeps_the_choice(void)
{
    static const struct {
        const char *arguments, *field, *algorithm, *extrapolated;
        double expected_error;
    } cases[] = {
        {"collective allreduce --machines 8 --size 8", "algorithm", "flat", NULL, NAN},
        {"collective allreduce --machines 8 --size 1", "algorithm", "flat", "size", NAN},
        {"collective allreduce --machines 2 --size 1MB", "algorithm", "ring", NULL, NAN},
        {"collective allreduce --machines 32 --size 1MB", "algorithm", "tree", "machines", 0.1},
        {"collective allreduce --machines 16 --size 2GB", "algorithm", "ring", "machines+size", 0.06},
        {"collective allreduce --machines 32 --algorithm doubling", "algorithm", "doubling",
         "machines+algorithm", NAN},
        {"collective allreduce --machines 32 --size 1MB --algorithm tree", "algorithm", "tree", "machines",
         0.1},
        {"collective allreduce --machines 32 --size 1MB --algorithm ring", "algorithm", "ring", "machines",
         NAN},
        {"collective allreduce --machines 32 --size 1MB --bandwidth 2GB/s", "algorithm", "tree",
         "machines+network", NAN},
        {"collective allreduce --machines 8 --size 8 --topology fat-tree", "algorithm", "flat", "network",
         NAN},
        {"collective allreduce --machines 8 --size 8 --latency 1000us --topology switch --ranks-per-node 1",
         "algorithm", "flat", NULL, NAN},
        {"collective allreduce --machines 8 --size 8 --cards-per-node 2", "algorithm", "doubling",
         "algorithm+layout", NAN},
        {"train timing --gradient-size 1MB --step-time 1s --workers 32 --method ps", "method", "ps",
         "machines+operation", NAN},
        {"train timing --gradient-size 1MB --step-time 1s --workers 8 --allreduce doubling", "allreduce",
         "doubling", "algorithm", NAN},
        {"collective barrier --machines 8", "algorithm", "dissemination", "operation", NAN},
        {"train timing --gradient-size 1MB --step-time 1s --workers 32", "allreduce", "tree", "machines",
         0.1},
    };
    g_free(scratch_file("tuned.json",
                        TUNED(RANGE("0", RIVAL("flat")) "," RANGE("1000", RIVAL("ring") "," RIVAL("tree")))));
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_t) rows = program_rows("%s --platform $SCRATCH/tuned.json", cases[i].arguments);
        const json_t *row = json_array_get(rows, 0);
        g_assert_cmpstr(row_text(row, cases[i].field), ==, cases[i].algorithm);
        g_assert_cmpstr(row_text(row, "extrapolated"), ==, cases[i].extrapolated);
        if (isnan(cases[i].expected_error))
            g_assert_true(isnan(row_number(row, "expected_error")));
        else
            g_assert_cmpfloat_with_epsilon(row_number(row, "expected_error"), cases[i].expected_error, 1e-9);
    }
    g_autofree char *advice =
        program_output("gradlab advise allreduce --platform $SCRATCH/tuned.json --machines 4 --size 8");
    g_assert_nonnull(strstr(advice, "best guess is that the library runs flat here"));
    g_autofree char *changed = program_output(
        "gradlab advise allreduce --platform $SCRATCH/tuned.json --machines 4 --size 8 --ranks-per-node 2");
    g_assert_null(strstr(changed, "library runs"));
}

static void test_named_pipeline_keeps_its_pieces(void)
{
    g_free(
        scratch_file("tuned.json", TUNED(RANGE("0", "{\"algorithm\": \"two-tree\", \"piece_bytes\": 5e7}"))));
    const char *command = "collective allreduce --platform $SCRATCH/tuned.json --machines 8 --size 100MB";
    g_autoptr(json_t) usual = program_rows("%s", command);
    g_autoptr(json_t) named = program_rows("%s --algorithm two-tree --pieces auto,2,16", command);
    for (size_t i = 0; i < 2; i++) {
        const json_t *row = json_array_get(named, i);
        g_assert_cmpfloat(row_number(row, "pieces_used"), ==, 2);
        g_assert_cmpfloat(row_number(row, "simulated_s"), ==,
                          row_number(json_array_get(usual, 0), "simulated_s"));
        g_assert_null(row_text(row, "extrapolated"));
    }
    g_assert_cmpstr(row_text(json_array_get(named, 2), "extrapolated"), ==, "pieces");
}

/* The expected times are those of version 0.1.0. */
static void test_format_1_keeps_its_pieces(void)
{
    static const struct {
        const char *arguments;
        double time_s;
    } cases[] = {{"collective broadcast --algorithm chain --machines 70 --size 100kB", 6.1509175e-5},
                 {"train timing --allreduce two-tree --workers 70 --gradient-size 1MB --step-time 1ms",
                  0.013255884778}};
    g_free(scratch_file("old.json", "{\"format\": 1, \"options\": {\"latency\": \"2us\", \"bandwidth\": "
                                    "\"12GB/s\", \"ranks-per-node\": 32}}"));
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_t) rows = program_rows("%s --platform $SCRATCH/old.json", cases[i].arguments);
        g_assert_cmpfloat_with_epsilon(row_number(json_array_get(rows, 0), "simulated_s") / cases[i].time_s,
                                       1, 1e-6);
    }
}

static void test_bad_tunings(void)
{
    static const char *const cases[][2] = {
        {TUNED(""), "1 to 64 ranges"},
        {TUNED(RANGE("8", RIVAL("ring"))), "start at 0"},
        {TUNED(RANGE("0", "")), "must list 1 to 2"},
        {TUNED(RANGE("0", RIVAL("chain"))), "allreduce in \"collectives\": range 1: unknown"},
        {TUNED(RANGE("0", "{\"algorithm\": \"ring\", \"piece_bytes\": 8}")), "for a pipeline"},
        {TUNED(RANGE("0", RIVAL("ring")) "], \"sizes_bytes\": [16, 8"), "size 2 of \"sizes_bytes\""},
        {"{\"format\": 2, \"options\": {}, \"pieces\": [{\"from_bytes\": 0, \"to_bytes\": -1, \"latency_s\": "
         "0, \"bandwidth_Bps\": 1}]}",
         "to_bytes must be"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_free(scratch_file("bad.json", cases[i][0]));
        assert_exits(2, cases[i][1], "gradlab collective allreduce --platform $SCRATCH/bad.json");
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/platform-keeps-the-choice", test_platform_keeps_the_choice);
    g_test_add_func("/named-pipeline-keeps-its-pieces", test_named_pipeline_keeps_its_pieces);
    g_test_add_func("/format-1-keeps-its-pieces", test_format_1_keeps_its_pieces);
    g_test_add_func("/bad-tunings", test_bad_tunings);
    return g_test_run();
}
