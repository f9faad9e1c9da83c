/* The probe's cost is (y - x)^2 + seed, so the best y is x; it diverges for y above 10. */
#include "lab/sweep/grid.h"
#include "support/paths.h"
#include "support/program.h"

#define TUNE_Y "'tune': {'settings': ['y'], 'by': 'cost'"
#define RIVALS                                                                                               \
    "'seeds': [1, 2], 'series': {'low': {'x': 8, 'y': [0.5, 1, 2]}, 'centred': {'x': 3, 'y': [1, 3, 9]}, "   \
    "'sparse': {'x': 2, 'y': [1, 4]}}, " TUNE_Y

/* Writes $SCRATCH/e.json; ' stands for ". */
static void write_experiment(const char *command, const char *keys)
{
    g_autofree char *text = g_strdup_printf("{'format': 1, 'command': '%s', %s}", command, keys);
    g_free(scratch_file("e.json", g_strdelimit(text, "'", '"')));
    g_free(program_output("rm -rf $SCRATCH/out $SCRATCH/log"));
}

static json_t *rows_of(const char *program)
{
    g_autofree char *text =
        program_output("%s run $SCRATCH/e.json --out $SCRATCH/out --format json", program);
    return json_loads(text, 0, NULL);
}

/* Asserts a field's value in each trial of a series, in order. The chosen one has a star. */
static void assert_trials(const json_t *rows, const char *series, const char *field, const char *expected)
{
    g_autoptr(GString) tried = g_string_new(NULL);
    int count = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (g_strcmp0(row_text(row, "series"), series) != 0 || row_number(row, "seed") != 1)
            continue;
        g_assert_cmpfloat(row_number(row, "trial"), ==, ++count);
        g_string_append_printf(tried, " %g%s", row_number(row, field),
                               g_str_equal(row_text(row, "tuned"), "yes") ? "*" : "");
    }
    g_assert_cmpstr(tried->str + 1, ==, expected);
}

static void assert_search(const char *keys, const char *field, const char *expected, const char *note)
{
    write_experiment("probe", keys);
    g_autoptr(json_t) rows = rows_of("probe");
    assert_trials(rows, NULL, field, expected);
    assert_exits(note ? 0 : 1, "", "grep -qF \"%s\" $SCRATCH/out/manifest.json", note ? note : "tuning ");
}

static void test_widening_is_matched_by_refining(void)
{
    write_experiment("probe", RIVALS ", 'trials': 20}");
    g_autoptr(json_t) rows = rows_of("probe");
    assert_trials(rows, "low", "y", "0.5 1 2 4 8* 16");
    assert_trials(rows, "centred", "y", "1 3* 9 1.7 5 2.3");
    assert_trials(rows, "sparse", "y", "1 4 0.25 0.5 2* 1.4");
    g_assert_cmpuint(json_array_size(rows), ==, 36);
    assert_prints("37\n", "wc -l <$SCRATCH/out/runs.csv");
    assert_prints("low 8 6\ncentred 3 6\nsparse 2 6\n",
                  "probe report $SCRATCH/out | awk '/^(low|centred|sparse)/ {print $1, $2, $NF}'");
    assert_exits(0, "", "grep -q 'Tuned for the lowest cost' $SCRATCH/out/report.html");
}

static void test_stops_when_interior(void)
{
    assert_search("'settings': {'x': 3}, 'axes': {'y': [2, 3, 4]}, " TUNE_Y "}", "y", "2 3* 4", NULL);
    assert_search("'settings': {'x': 5}, 'axes': {'y': [1, 2, 3]}, " TUNE_Y "}", "y", "1 2 3 4 5* 6", NULL);
    assert_search(TUNE_Y "}", "y", "0*", NULL);
}

static void test_budget(void)
{
    assert_search("'settings': {'x': 9}, 'axes': {'y': [0.01, 0.03, 0.1]}, " TUNE_Y ", 'trials': 5}", "y",
                  "0.01 0.03 0.1 0.3 1*", "the best y, 1, is still the largest tried after 5 trials");
}

static void test_limits(void)
{
    assert_search("'settings': {'x': 0}, 'axes': {'y': [3, 5, 7]}, " TUNE_Y "}", "y", "3 5 7 1 0*", NULL);
    assert_search("'settings': {'x': 9}, 'axes': {'y': [1, 2, 4]}, " TUNE_Y ", 'limits': {'y': [null, 5]}}",
                  "y", "1 2 4 5*", NULL);
    assert_search("'axes': {'x': [250, 500]}, 'tune': {'settings': ['x'], 'by': 'cost', 'best': 'most'}", "x",
                  "250 500 1000*", "x 2000 could not be tried: x is too large");
}

/* The probe's diverged runs report a cost of 0. */
static void test_divergence_is_worst(void)
{
    assert_search("'settings': {'x': 2}, 'axes': {'y': [200, 2000]}, " TUNE_Y ", 'trials': 9}", "y",
                  "200 2000 20 2* 0.2", NULL);
    assert_search("'axes': {'y': [200, 2000]}, " TUNE_Y ", 'trials': 3}", "y", "200* 2000 20",
                  "none of its 3 trials gave a result");
}

static void test_restart_retraces_the_search(void)
{
    write_experiment(
        "probe", "'series': {'a': {'y': 7, 'x': [1, 2, 3]}, 'b': {'y': 3, 'x': [1, 4, 16]}}, "
                 "'settings': {'output': 'x.txt'}, 'tune': {'settings': ['x'], 'by': 'cost', 'trials': 9}");
    assert_exits(0, "", "cd $SCRATCH; probe run e.json --out whole --jobs 3");
    assert_exits(1, "x 7", "cd $SCRATCH; PROBE_CRASH=7 probe run e.json --out out --jobs 1");
    assert_exits(2, "has not finished", "probe report $SCRATCH/out");
    assert_prints("run 7\nrun 8\n",
                  "cd $SCRATCH; PROBE_LOG=log probe run e.json --out out --jobs 1 >/dev/null && "
                  "diff -r out whole && grep 'run [78]' log && ! grep 'run [1-4]$' log");
}

/* A chain of P machines takes (P - 2 + k)(L + M / kB) in k pieces, which is least at sqrt((P - 2) M / LB)
 * = 32.
 */
static void test_finds_the_pieces_of_a_chain(void)
{
    write_experiment(
        "collective broadcast",
        "'settings': {'algorithm': 'chain', 'machines': 10, 'size': '1.6MB'}, 'axes': {'pieces': [2, "
        "4, 8]}, 'tune': {'settings': ['pieces'], 'by': 'simulated_s', 'trials': 9}, 'figures': []");
    g_autoptr(json_t) rows = rows_of("gradlab");
    assert_trials(rows, NULL, "pieces", "2 4 8 16 32* 64");
}

static void test_series_tune_different_settings(void)
{
    write_experiment("probe",
                     "'series': {'x': {'y': 6, 'x': [3, 4]}, 'y': {'x': 2, 'y': [1, 2, 4]}, 'fixed': {}}, "
                     "'tune': {'settings': ['x', 'y'], 'by': 'cost', 'except': ['fixed']}");
    g_autoptr(json_t) rows = rows_of("probe");
    assert_trials(rows, "x", "x", "3 4 5 6* 7");
    assert_trials(rows, "y", "y", "1 2* 4 1.4 3");
    assert_trials(rows, "fixed", "y", "0*");
}

static void test_refusals(void)
{
    static const char *const cases[][2] = {
        {RIVALS ", 'trials': 2}", "series 'low': its grid has 3 points, and 'trials' allows 2"},
        {RIVALS ", 'trials': 2.5}", "whole number"},
        {RIVALS ", 'limits': {'y': [1, 9]}}", "y 0.5 is outside its limits"},
        {RIVALS ", 'limits': {'y': [true, 9]}}", "the limits of y"},
        {RIVALS ", 'limits': {'x': [1, 9]}}", "not among its 'settings'"},
        {RIVALS ", 'except': ['lo']}", "not a series"},
        {RIVALS ", 'except': ['low']}", "has several values"},
        {RIVALS ", 'axis': 'y'}", "unknown key 'settings'"},
        {"'series': {'a': {'y': [1, 2]}, 'b': {}}, " TUNE_Y "}", "series 'b': it has nothing to tune"},
        {"'axes': {'spare': [1, 2]}, 'tune': {'settings': ['spare'], 'by': 'cost'}", "nothing reads it"},
        {"'tune': {'settings': ['seed'], 'by': 'cost'}", "seed cannot be tuned"},
        {"'tune': {'settings': ['targte'], 'by': 'cost'}", "did you mean"},
        {"'tune': {'settings': ['y'], 'by': 'cots'}", "cannot tune by 'cots'"},
        {"'tune': {'settings': [], 'by': 'cost'}", "must list 1 to 8"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        write_experiment("probe", cases[i][0]);
        assert_exits(2, cases[i][1], "probe run $SCRATCH/e.json --out $SCRATCH/out");
    }
    write_experiment("probe", RIVALS "}");
    assert_exits(2, "in shards", "probe run $SCRATCH/e.json --out $SCRATCH/out --shard 1/2");
}

/* A bowl over the logarithm of one setting and the value of another. */
static void try_point(grid *in, grid_point point, const double *optimum)
{
    for (size_t i = 0; i < in->points->len; i++)
        g_assert_false(grid_same_value(grid_at(in, i), &point, 0) &&
                       grid_same_value(grid_at(in, i), &point, 1));
    point.score.cost = pow(log10(point.at[0] / optimum[0]), 2) + pow(point.at[1] - optimum[1], 2);
    g_array_append_val(in->points, point);
}

static void try_move(grid *in, grid_move move, const double *optimum)
{
    grid_point point = *grid_at(in, move.from);
    point.at[move.axis] = move.value;
    try_point(in, point, optimum);
}

static void test_two_settings_reach_any_optimum(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int repeat = 0; repeat < 200; repeat++) {
        double optimum[] = {pow(10, g_rand_double_range(random, -6, 4)), g_rand_double_range(random, 0, 9)};
        g_autoptr(GArray) points = g_array_new(false, false, sizeof(grid_point));
        grid search = {2, {{0, INFINITY, true}, {0, 9}}, points};
        for (int i = 0; i < 4; i++)
            try_point(&search, (grid_point){{i % 2 ? 1 : 0.1, i < 2 ? 4 : 5}}, optimum);
        grid_learn_spacing(&search);
        grid_move move;
        while (grid_widen(&search, &move))
            try_move(&search, move, optimum);
        /* At most 5 strides to each optimum, and one past it. */
        g_assert_cmpuint(points->len, <=, 4 + 2 * 6);
        g_assert_cmpfloat(fabs(log10(grid_at(&search, grid_best(&search))->at[0] / optimum[0])), <=, 0.5);
        g_assert_cmpfloat(fabs(grid_at(&search, grid_best(&search))->at[1] - optimum[1]), <=, 0.5);
        for (int i = 0; i < 40 && grid_refine(&search, &move); i++)
            try_move(&search, move, optimum);
        g_assert_cmpfloat(grid_at(&search, grid_best(&search))->score.cost, <, 0.01);
    }
}

static void test_plateau_is_not_widened(void)
{
    g_autoptr(GArray) points = g_array_new(false, false, sizeof(grid_point));
    g_array_append_vals(
        points, (grid_point[]){{{1}, .score.cost = 1}, {{2}, .score.cost = 1}, {{4}, .score.cost = 2}}, 3);
    grid search = {1, {{0, INFINITY}}, points};
    grid_learn_spacing(&search);
    g_assert_false(grid_widen(&search, &(grid_move){0}));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/widening-is-matched-by-refining", test_widening_is_matched_by_refining);
    g_test_add_func("/stops-when-interior", test_stops_when_interior);
    g_test_add_func("/budget", test_budget);
    g_test_add_func("/limits", test_limits);
    g_test_add_func("/divergence-is-worst", test_divergence_is_worst);
    g_test_add_func("/restart-retraces-the-search", test_restart_retraces_the_search);
    g_test_add_func("/finds-the-pieces-of-a-chain", test_finds_the_pieces_of_a_chain);
    g_test_add_func("/series-tune-different-settings", test_series_tune_different_settings);
    g_test_add_func("/refusals", test_refusals);
    g_test_add_func("/two-settings-reach-any-optimum", test_two_settings_reach_any_optimum);
    g_test_add_func("/plateau-is-not-widened", test_plateau_is_not_widened);
    return g_test_run();
}
