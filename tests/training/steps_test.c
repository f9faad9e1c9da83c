/* Automatic steps and reaches, against minima that are found independently. */
#include "support/awkward.h"
#include "support/paths.h"
#include "support/program.h"

typedef struct {
    char *path;
    double minimum;
} problem;

static void problem_clear(problem *self)
{
    g_free(self->path);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(problem, problem_clear)

/* A table whose targets are in that unit. */
static problem problem_new(bool two_classes, double unit, double lambda)
{
    random_stream random = random_open(3, "steps", 0, 0);
    g_autofree awkward_examples *examples = awkward_examples_new(SHAPE_PLAIN, two_classes, &random);
    for (int row = 0; row < examples->rows; row++)
        examples->y[row] *= unit;
    g_autofree char *text = awkward_as_table(examples);
    return (problem){scratch_file("table.csv", text),
                     awkward_minimum(examples, (awkward_model){true, true, lambda})};
}

/* Takes over the rows. */
static void assert_all_within(json_t *rows, double share, double minimum)
{
    g_autoptr(json_t) owned = rows;
    g_assert_cmpuint(json_array_size(owned), >, 0);
    for (size_t i = 0; i < json_array_size(owned); i++)
        g_assert_cmpfloat_with_epsilon(row_number(json_array_get(owned, i), "objective"), minimum,
                                       share * minimum);
}

static void a_budget_keeps_regression_stable(void)
{
    for (int two_classes = 0; two_classes <= 1; two_classes++) {
        g_auto(problem) table = problem_new(two_classes, 1, 0.01);
        assert_all_within(
            program_rows("train %s --data %s --lambda 0.01 --method ps --budget 1Gbps --passes 60 "
                         "--workers 3,8 --aggregate direct,tree --fan-in 2",
                         two_classes ? "logistic" : "linear", table.path),
            0.1, table.minimum);
    }
}

/* Signs are the coarsest encoding, and early sends apply it many times a clock. */
static void a_budget_keeps_a_network_stable(void)
{
    const char *words =
        "train kan --data generated:triangle,rows=2000 --method ps --compress sign --passes 3";
    g_autoptr(json_t) rows = program_rows("%s --budget off,100Mbps", words);
    g_assert_cmpfloat(row_number(json_array_get(rows, 1), "objective"), <,
                      row_number(json_array_get(rows, 0), "objective"));
}

static void the_reach_follows_the_units(void)
{
    const double units[] = {1e-4, 1, 1e4};
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        g_auto(problem) table = problem_new(false, units[i], 0);
        assert_all_within(program_rows("train linear --data %s --method ps --server-rule adagrad,adarevision "
                                       "--passes 300",
                                       table.path),
                          0.02, table.minimum);
    }
}

/* A constant step would leave a gap of a third or more. */
static void steps_fall_under_a_tiny_penalty(void)
{
    g_auto(problem) table = problem_new(false, 1, 1e-9);
    assert_all_within(
        program_rows("train linear --data %s --method ps --workers 1 --lambda 1e-9 --passes 2000 "
                     "--tolerance 0",
                     table.path),
        0.02, table.minimum);
}

/* On unlike shards, gossip at a constant step comes to rest away from the minimum. */
static void steps_fall_under_full_batches(void)
{
    g_auto(problem) table = problem_new(false, 1, 0);
    assert_all_within(program_rows("train linear --data %s --method gossip --workers 8 --partition skewed "
                                   "--passes 5000 --tolerance 0",
                                   table.path),
                      1e-3, table.minimum);
}

static void single_samples_learn_badly_scaled_data_with_a_penalty(void)
{
    random_stream random = random_open(3, "steps", 0, 0);
    g_autofree awkward_examples *examples = awkward_examples_new(SHAPE_BADLY_SCALED, true, &random);
    g_autofree char *text = awkward_as_libsvm(examples), *path = scratch_file("scaled.svm", text);
    assert_all_within(
        program_rows(
            "train logistic --data %s --batch 1 --lambda 0.03 --method ps,backup --workers 2 --passes 500",
            path),
        0.01, awkward_minimum(examples, (awkward_model){.lambda = 0.03}));
}

/* The others finish long before it, and its shard has a single class. */
static void a_straggler_does_not_outweigh_the_others(void)
{
    g_auto(problem) table = problem_new(true, 1, 0.01);
    g_autoptr(json_t) rows =
        program_rows("train logistic --data %s --lambda 0.01 --partition skewed --skew 1 --speed 1Mf "
                     "--stragglers rank0x20 --staleness inf --aggregate direct,tree --fan-in 2 --passes 100",
                     table.path);
    for (size_t i = 0; i < 2; i++)
        g_assert_cmpfloat(row_number(json_array_get(rows, i), "objective"), <, (G_LN2 + table.minimum) / 2);
}

/* Outliers make a sign as large as a domain is wide. */
static void signs_do_not_collapse_a_domain(void)
{
    for (int seed = 1; seed <= 4; seed++) {
        random_stream random = random_open(seed, "steps", 0, 0);
        g_autofree awkward_examples *examples = awkward_examples_new(SHAPE_SKEWED, false, &random);
        g_autofree char *text = awkward_as_table(examples), *path = scratch_file("skewed.csv", text);
        g_autoptr(json_t) rows =
            program_rows("train kan --data %s --shape 8x1 --candidates 3 --method ps --workers 16 "
                         "--staleness 1 --compress sign --speed 100Mf --passes 30",
                         path);
        g_assert_cmpstr(row_text(json_array_get(rows, 0), "status"), ==, "exhausted");
    }
}

/* The first network is still learning at its end. The second is at its minimum within a clock, and would
 * swing if a worker saw its own updates and the others' too. */
static void staleness_hardly_slows_a_neural_network(void)
{
    static const char *const problems[] = {
        "experiments/data/iris.csv --batch 1 --passes 100 --latency 1ms",
        "generated:classification,rows=4000,features=10 --batch 4 --passes 20 --latency 300ms"};
    for (size_t i = 0; i < G_N_ELEMENTS(problems); i++) {
        json_t *rows =
            program_rows("train mlp --shape 16 --method ps --workers 16 --servers 4 --placement colocated "
                         "--speed 1Mf --stragglers 2x5 --clocks-per-pass 1 --staleness 0,1,4 --data %s",
                         problems[i]);
        assert_all_within(rows, 0.15, row_number(json_array_get(rows, 0), "objective"));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/steps/budget/regression", a_budget_keeps_regression_stable);
    g_test_add_func("/steps/budget/network", a_budget_keeps_a_network_stable);
    g_test_add_func("/steps/reach", the_reach_follows_the_units);
    g_test_add_func("/steps/falling/penalty", steps_fall_under_a_tiny_penalty);
    g_test_add_func("/steps/falling/full-batches", steps_fall_under_full_batches);
    g_test_add_func("/steps/penalty-in-a-basis", single_samples_learn_badly_scaled_data_with_a_penalty);
    g_test_add_func("/steps/straggler", a_straggler_does_not_outweigh_the_others);
    g_test_add_func("/steps/domains", signs_do_not_collapse_a_domain);
    g_test_add_func("/steps/stale-network", staleness_hardly_slows_a_neural_network);
    return g_test_run();
}
