/* --start, through the command: a run begins exactly where the one that wrote its file ended. */
#include "support/json.h"
#include "support/program.h"

#define DIABETES "linear --data experiments/data/diabetes.csv"
#define HEART "logistic --data experiments/data/heart_scale"
#define RATINGS "mf --data generated:ratings,users=60,items=40,rows=2000"
#define TRIANGLES "kan --data generated:triangle,rows=400"
#define IRIS "mlp --data experiments/data/iris.csv"

static json_t *last_row(const char *problem, const char *options)
{
    g_autoptr(json_t) rows = program_rows("train %s %s", problem, options);
    return json_incref(json_array_get(rows, 0));
}

static double objective_of(const json_t *row)
{
    return json_number_value(json_object_get(row, "objective"));
}

/* Any objective meets this target, so the second run ends before its first step. */
static void test_first_objective_is_the_last(void)
{
    /* A time stamp and its near twin call for preconditioning, and a spreadsheet would run the second's name.
     */
    g_free(program_output(
        "awk 'BEGIN { print \"t,=u,g,y\"; for (i = 0; i < 200; i++) printf \"%%d,%%d,%%s,%%g\\n\", "
        "1e6 + i, 2e6 + 2 * i + i %% 3, i %% 2 ? \"on\" : \"off\", 5e4 + i %% 7 + i / 9 }' "
        ">$SCRATCH/stamps.csv"));
    const char *problems[] = {DIABETES,
                              DIABETES " --standardize no --lambda 0.1",
                              "linear --data $SCRATCH/stamps.csv",
                              "linear --data $SCRATCH/stamps.csv --standardize no",
                              HEART " --standardize yes --holdout 0.2",
                              "logistic --data generated:classification,rows=100,features=100000",
                              RATINGS " --rank 5 --holdout 0.1",
                              TRIANGLES " --shape 3x2x1 --nodes 3x4x5",
                              TRIANGLES,
                              IRIS};
    const char *starts[] = {"--workers 3", "--workers 5 --method local-sgd --partition dirichlet --seed 7"};
    for (size_t i = 0; i < G_N_ELEMENTS(problems); i++) {
        g_autoptr(json_t) written = last_row(problems[i], "--workers 3 --passes 4 --output $SCRATCH/model");
        for (size_t k = 0; k < G_N_ELEMENTS(starts); k++) {
            g_autofree char *options = g_strconcat(starts[k], " --start $SCRATCH/model --target 1e300", NULL);
            g_autoptr(json_t) started = last_row(problems[i], options);
            g_test_message("%s %s", problems[i], options);
            g_assert_cmpfloat(json_number_value(json_object_get(started, "passes")), ==, 0);
            g_assert_cmpfloat_with_epsilon(objective_of(started), objective_of(written),
                                           1e-9 * objective_of(written));
        }
    }
}

/* The ranks must train from the file too, not only the observer score it. However small the step, a kan still
 * stretches its domains a little. */
static void test_every_method_goes_on_from_it(void)
{
    const char *problems[] = {HEART " --batch 8", RATINGS " --rank 4", TRIANGLES, IRIS};
    const char *methods[] = {"ps", "local-sgd", "gossip"};
    for (size_t i = 0; i < G_N_ELEMENTS(problems); i++) {
        g_autoptr(json_t) written = last_row(problems[i], "--passes 20 --output $SCRATCH/model");
        for (size_t k = 0; k < G_N_ELEMENTS(methods); k++) {
            g_autofree char *options =
                g_strconcat("--start $SCRATCH/model --passes 1 --step 1e-6 --method ", methods[k], NULL);
            g_autoptr(json_t) started = last_row(problems[i], options);
            g_assert_cmpfloat_with_epsilon(objective_of(started), objective_of(written),
                                           0.02 * objective_of(written));
        }
    }
}

static void assert_status(const char *problem, const char *options, const char *expected)
{
    g_autoptr(json_t) row = last_row(problem, options);
    g_assert_cmpstr(json_string_value(json_object_get(row, "status")), ==, expected);
}

/* From the minimum, noisy steps can only lose ground. */
static void test_noise_is_no_divergence(void)
{
    const char *close_fit = "linear --data generated:regression,noise=0.001,rows=500,features=5";
    g_autoptr(json_t) best = last_row(close_fit, "--output $SCRATCH/model");
    g_autoptr(json_t) noisy =
        last_row(close_fit, "--start $SCRATCH/model --batch 1 --workers 1 --step 0.14 --passes 9");
    g_assert_cmpfloat(objective_of(noisy), >, 2 * objective_of(best));
    g_assert_cmpstr(json_string_value(json_object_get(noisy, "status")), ==, "exhausted");
    assert_exits(3, "diverged", "gradlab train %s --start $SCRATCH/model --batch 1 --step 5", close_fit);
    assert_status(HEART, "--output $SCRATCH/model", "converged");
    assert_status(HEART, "--start $SCRATCH/model", "converged");
    assert_status(HEART, "--start $SCRATCH/model --batch 1", "levelled");
}

static void test_other_models(void)
{
    const char *cases[][3] = {
        {DIABETES, HEART, "model:2: the training data have no term '(Intercept)'"},
        {DIABETES " --formula 'progression ~ . - bmi'", DIABETES, "has no row for the term 'bmi'"},
        {DIABETES, RATINGS, "is a linear or logistic model, but this run needs an mf model"},
        {DIABETES, IRIS, "is not a safetensors file"},
        {IRIS, DIABETES, "is a safetensors file"},
        {IRIS " --shape 5", IRIS " --shape 6", "has the shape [5, 4], but this model's is [6, 4]"},
        {IRIS, IRIS " --standardize no", "standardized = yes, but this run has no"},
        {RATINGS " --rank 4", RATINGS, "has 4 factors per row, but this run has --rank 32"},
        {RATINGS, RATINGS ",users=70", "has no row for the user"},
        {TRIANGLES " --shape 3x1", TRIANGLES " --shape 2x1", "has no unit 3"},
        {TRIANGLES " --shape 3x1 --nodes 4x4", TRIANGLES " --shape 3x1 --nodes 4x5",
         "has 4 nodes for input '1' of unit 1 in layer 2"},
        {TRIANGLES " --shape 3x1 --nodes 5x4", TRIANGLES " --shape 3x1 --nodes 4x4",
         "more nodes than this run's 4"},
        {TRIANGLES, TRIANGLES ",sample=1", "only on data with the same ranges"},
        {"lda --data generated:corpus,rows=20", "lda --data generated:corpus,rows=20", "no whole model"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_exits(
            2, cases[i][2],
            "gradlab train %s --passes 1 --output $SCRATCH/model && gradlab train %s --start $SCRATCH/model",
            cases[i][0], cases[i][1]);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/start/first-objective-is-the-last", test_first_objective_is_the_last);
    g_test_add_func("/start/every-method-goes-on-from-it", test_every_method_goes_on_from_it);
    g_test_add_func("/start/noise-is-no-divergence", test_noise_is_no_divergence);
    g_test_add_func("/start/other-models", test_other_models);
    return g_test_run();
}
