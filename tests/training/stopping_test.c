/* The statuses that runs end with, against minima from R, SciPy and algebra. */
#include "support/paths.h"
#include "support/program.h"
#include "support/train.h"

#define DIABETES "train linear --data experiments/data/diabetes.csv"
#define HEART "train logistic --data experiments/data/heart_scale"

static const double DIABETES_MINIMUM = 2859.696348, HEART_MINIMUM = 0.3525209370;

static void assert_gap(const json_t *row, double minimum)
{
    g_assert_cmpfloat_with_epsilon(row_number(row, "objective") - row_number(row, "gap"), minimum,
                                   1e-9 * minimum);
}

static void a_plateau_is_levelled_and_has_its_gap(void)
{
    const char *const options[] = {"--method gossip --workers 8 --tolerance 0.002", "--method ps",
                                   "--method local-sgd --local-steps 200 --partition skewed",
                                   "--method gd --tolerance 0.01"};
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        g_autoptr(json_t) rows = program_rows(DIABETES " %s", options[i]);
        const json_t *row = json_array_get(rows, 0);
        g_assert_cmpstr(row_text(row, "status"), ==, "levelled");
        g_assert_cmpfloat(row_number(row, "gap"), >, 1e-6 * DIABETES_MINIMUM);
        assert_gap(row, DIABETES_MINIMUM);
    }
}

static void curves_have_gaps_and_rounds(void)
{
    assert_prints("rounds 0, gap 0.340626\nrounds 2\n",
                  "gradlab " HEART " --clocks-per-pass 2 --passes 2 --out $SCRATCH/curves >/dev/null && "
                  "awk -F, 'NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i } "
                  "NR == 2 { printf \"rounds %%d, gap %%.6f\\n\", $at[\"rounds\"], $at[\"gap\"] } "
                  "NR == 3 { print \"rounds\", $at[\"rounds\"] }' $SCRATCH/curves/curves.csv");
}

static void an_encoding_gets_no_laxer_rule(void)
{
    g_autoptr(json_t) rows = program_rows(HEART " --workers 8 --method gd --compress none,float16");
    for (size_t i = 0; i < 2; i++) {
        g_assert_cmpstr(row_text(json_array_get(rows, i), "status"), ==, "converged");
        assert_gap(json_array_get(rows, i), HEART_MINIMUM);
    }
    g_assert_cmpfloat_with_epsilon(row_number(json_array_get(rows, 1), "passes") /
                                       row_number(json_array_get(rows, 0), "passes"),
                                   1, 0.1);
}

static void only_convex_workloads_converge(void)
{
    g_autoptr(json_t) rows = program_rows(
        "train mf --data generated:ratings,rows=600,users=20,items=30 --tolerance 0.05 --passes 2000");
    g_assert_cmpstr(row_text(json_array_get(rows, 0), "status"), ==, "levelled");
    g_assert_null(json_object_get(json_array_get(rows, 0), "gap"));
}

static void check_minimum(const char *workload_name, const char *text, double expected,
                          training_status status)
{
    g_autofree char *path = scratch_file("rows.svm", text);
    const char *files[] = {path, NULL};
    training_settings settings = train_defaults(workload_name, "gd", files);
    train_assign(&settings.workload, "lambda=0");
    settings.stop.passes = 2000;
    g_autoptr(dataset) data = train_load(&settings);
    g_autoptr(training) run = train(settings, data);
    g_assert_cmpfloat(fabs(run->minimum.value - expected), <=, 1e-7 * expected);
    g_assert_cmpint(run->status, ==, status);
}

static void degenerate_minima_are_found(void)
{
    const char *exact_line = "1 1:0\n3 1:1\n5 1:2\n", *more_features_than_rows = "1 1:1 2:3\n2 2:1 3:5\n";
    check_minimum("linear", exact_line, 0, TRAINING_CONVERGED);
    check_minimum("linear", more_features_than_rows, 0, TRAINING_CONVERGED);
    check_minimum("linear", "0 1:1\n0 1:2\n", 0, TRAINING_CONVERGED);
    /* Two groups, whose indicators add up to the intercept, have variances of 1 and 4. */
    check_minimum("linear", "0 1:1\n2 1:1\n3 2:1\n7 2:1\n", 2.5, TRAINING_CONVERGED);
    check_minimum("linear", "1e8 1:1\n100000002 1:1\n100000003 2:1\n100000007 2:1\n", 2.5,
                  TRAINING_CONVERGED);
    /* Separable rows cost nothing in the limit, and two that contradict each other cost ln 2 each. */
    check_minimum("logistic", "1 1:1\n-1 1:-2\n", 0, TRAINING_EXHAUSTED);
    check_minimum("logistic", "1 1:1\n-1 1:1\n1 2:1\n", 2 * G_LN2 / 3, TRAINING_EXHAUSTED);
}

static void a_rise_is_told_with_its_cause(void)
{
    assert_exits(0, "worse than its start: the updates of its 16 workers are summed",
                 "gradlab " HEART " --workers 16 --step 0.1 --passes 50");
    assert_prints("", "gradlab " HEART " --workers 16 --step 0.00625 --passes 50 2>&1 >/dev/null");
    assert_exits(0, "separable",
                 "gradlab train logistic --data <(echo 1 1:1; echo -1 1:-2) --lambda 0 --passes 5");
}

static void findings_say_when_runs_stopped_short(void)
{
    g_autofree char *path =
        scratch_file("rivals.json", "{\"format\": 1, \"command\": \"train linear\", \"figures\": [],"
                                    "\"settings\": {\"data\": \"generated:regression,rows=200\"},"
                                    "\"axes\": {\"method\": [\"gd\", \"ps\"]}, \"findings\": ["
                                    "{\"kind\": \"best\", \"value\": \"passes\", \"by\": \"method\"},"
                                    "{\"kind\": \"best\", \"value\": \"objective\", \"by\": \"method\"}]}");
    assert_prints("1\n",
                  "gradlab run %s --out $SCRATCH/rivals >/dev/null && "
                  "grep -c '1 of these 2 runs levelled off' $SCRATCH/rivals/report.html",
                  path);
}

/* Local steps on unlike shards come to rest sooner, and above the minimum. */
static void tuning_prefers_the_minimum_to_an_early_plateau(void)
{
    g_autofree char *path = scratch_file(
        "tuned.json",
        "{\"format\": 1, \"command\": \"train linear\", \"figures\": [], \"settings\": "
        "{\"data\": \"generated:regression,rows=200\", \"method\": \"local-sgd\", \"step\": 0.01,"
        "\"partition\": \"skewed\"}, \"axes\": {\"local-steps\": [1, 50]},"
        "\"tune\": {\"axis\": \"local-steps\", \"by\": \"rounds\"}}");
    g_autoptr(json_t) rows = program_rows("run %s --out $SCRATCH/tuned", path);
    const json_t *exact = json_array_get(rows, 0), *hasty = json_array_get(rows, 1);
    g_assert_cmpstr(row_text(hasty, "status"), ==, "levelled");
    g_assert_cmpfloat(row_number(hasty, "rounds"), <, row_number(exact, "rounds"));
    g_assert_cmpstr(row_text(exact, "tuned"), ==, "yes");
}

static void the_default_converges_unless_sgd_is_asked_for(void)
{
    g_autoptr(json_t) rows = program_rows(HEART " --workers 1,8");
    for (size_t i = 0; i < 2; i++) {
        g_assert_cmpstr(row_text(json_array_get(rows, i), "status"), ==, "converged");
        g_assert_cmpfloat_with_epsilon(row_number(json_array_get(rows, i), "objective"), HEART_MINIMUM, 1e-9);
    }
    const char *const signs[] = {"--method ps",          "--step auto,0.01", "--staleness 0,3",
                                 "--budget 1Gbps",       "--tolerance 0",    "--clocks-per-pass 2",
                                 "--server-rule adagrad"};
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++) {
        g_autoptr(json_t) sampled = program_rows(HEART " --passes 1 %s", signs[i]);
        g_assert_cmpfloat(row_number(json_array_get(sampled, 0), "batch"), ==, 1);
    }
    g_autofree char *path = scratch_file(
        "series.json", "{\"format\": 1, \"command\": \"train logistic\", \"figures\": [], \"settings\": "
                       "{\"data\": \"generated:classification,rows=50\", \"passes\": 1},"
                       "\"series\": {\"plain\": {}, \"stale\": {\"staleness\": 3}}}");
    g_autoptr(json_t) series = program_rows("run %s --out $SCRATCH/series", path);
    g_assert_cmpfloat(row_number(json_array_get(series, 0), "batch"), ==, 1);
}

static void looking_more_often_does_not_move_the_stop(void)
{
    const char *const methods_tried[] = {"ps", "gd", "local-sgd --local-steps 200"};
    for (size_t i = 0; i < G_N_ELEMENTS(methods_tried); i++) {
        g_autoptr(json_t) rows =
            program_rows(HEART " --evaluate-every auto,1,50,500 --method %s", methods_tried[i]);
        g_assert_cmpstr(row_text(json_array_get(rows, 0), "status"), !=, "exhausted");
        for (size_t run = 1; run < 4; run++)
            g_assert_cmpfloat(row_number(json_array_get(rows, run), "passes"), ==,
                              row_number(json_array_get(rows, 0), "passes"));
    }
    assert_prints("passes\n0\n50\n100\n120\n",
                  "gradlab " HEART
                  " --method ps --evaluate-every 50 --passes 120 --out $SCRATCH/asked >/dev/null && "
                  "cut -d, -f2 $SCRATCH/asked/curves.csv");
}

static void a_report_tells_of_unchecked_convergence(void)
{
    assert_prints("0\n",
                  "gradlab " HEART " --workers 1,2 --out $SCRATCH/old >/dev/null && "
                  "gradlab report $SCRATCH/old 2>&1 | awk '/did not check/ { n++ } END { print n + 0 }'");
    assert_exits(0, "did not check `converged`",
                 "sed -i '1s/,gap,/,other,/' $SCRATCH/old/runs.csv && gradlab report $SCRATCH/old && "
                 "grep -q 'did not check' $SCRATCH/old/report.html");
}

/* Steps of 0.25 on (x - 1)^2 from 0 give the objectives 1, 1/4, 1/16 and 1/64. */
static void a_target_can_ask_for_several_looks(void)
{
    g_autofree char *path = scratch_file("one.csv", "y,x\n1,1\n");
    g_autoptr(json_t) rows =
        program_rows("train linear --data %s --formula 'y ~ x - 1' --standardize no --workers 1 "
                     "--method gd --optimizer sgd --step 0.25 --target 0.3 --target-looks 1,2,3,6",
                     path);
    const double passes[] = {1, 2, 3, 5};
    for (size_t i = 0; i < G_N_ELEMENTS(passes); i++)
        g_assert_cmpfloat(row_number(json_array_get(rows, i), "passes"), ==, passes[i]);
}

/* The hasty run is over first, but only because it has no passes left. */
static void a_missed_accuracy_never_wins(void)
{
    g_autofree char *path = scratch_file(
        "accuracy.json",
        "{\"format\": 1, \"command\": \"train softmax\", \"figures\": [], \"settings\": "
        "{\"data\": \"generated:images,rows=600\", \"holdout\": 0.3, \"step\": 0.001, \"target-accuracy\": "
        "0.9},"
        "\"axes\": {\"passes\": [1, 500]}, \"tune\": {\"axis\": \"passes\", \"by\": \"simulated_s\"},"
        "\"tables\": [{\"by\": \"pass_limit\", \"values\": \"bytes\", \"tuned\": false}]}");
    g_autoptr(json_t) rows = program_rows("run %s --out $SCRATCH/accuracy", path);
    g_assert_cmpstr(row_text(json_array_get(rows, 0), "status"), ==, "exhausted");
    g_assert_cmpstr(row_text(json_array_get(rows, 1), "tuned"), ==, "yes");
    assert_prints("1\n", "gradlab run %s --out $SCRATCH/accuracy | grep -c '^ *1 *missed the target'", path);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/stopping/levelled", a_plateau_is_levelled_and_has_its_gap);
    g_test_add_func("/stopping/curves", curves_have_gaps_and_rounds);
    g_test_add_func("/stopping/one-rule", an_encoding_gets_no_laxer_rule);
    g_test_add_func("/stopping/not-convex", only_convex_workloads_converge);
    g_test_add_func("/stopping/degenerate", degenerate_minima_are_found);
    g_test_add_func("/stopping/worse-than-start", a_rise_is_told_with_its_cause);
    g_test_add_func("/stopping/findings", findings_say_when_runs_stopped_short);
    g_test_add_func("/stopping/tuning", tuning_prefers_the_minimum_to_an_early_plateau);
    g_test_add_func("/stopping/default", the_default_converges_unless_sgd_is_asked_for);
    g_test_add_func("/stopping/evaluate-every", looking_more_often_does_not_move_the_stop);
    g_test_add_func("/stopping/unchecked", a_report_tells_of_unchecked_convergence);
    g_test_add_func("/stopping/target-looks", a_target_can_ask_for_several_looks);
    g_test_add_func("/stopping/missed-accuracy", a_missed_accuracy_never_wins);
    return g_test_run();
}
