/* Optimizers in their three places, through the command. */
#include "support/paths.h"
#include "support/program.h"

#include <math.h>

#define SERVED "--method ps --workers 3 --batch 1 --clocks-per-pass 2 --reach 0.1 --tolerance 0"
#define FACTORS "mf --data generated:ratings,rows=300,users=12,items=9 --rank 3 --step 0.05"

/* Takes over the rows. */
static double objective_of(json_t *rows)
{
    json_auto_t *owned = rows;
    return row_number(json_array_get(owned, 0), "objective");
}

/* The samples are of format 1, after 3 passes on 2 servers. The objectives are of that release, after 6. */
static void released_server_rules_resume(void)
{
    static const struct {
        const char *workload, *rule;
        double objective, tolerance;
    } cases[] = {{"logistic --data tests/training/samples/wide.svm --step 1e-6", "adarevision",
                  1.1478290336948733, 1e-12},
                 {FACTORS, "adagrad", 0.93363580586044748, 1e-6}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        double objective =
            objective_of(program_rows("train %s " SERVED " --server-rule %s --servers 3 --passes 6 "
                                      "--resume tests/optimizers/samples/%s-1",
                                      cases[i].workload, cases[i].rule, cases[i].rule));
        g_assert_cmpfloat_with_epsilon(objective, cases[i].objective, cases[i].tolerance);
    }
}

static void a_servers_state_resumes_on_other_servers(void)
{
    const char *run = "train " FACTORS " " SERVED " --server-rule adam --server-beta2 0.9";
    double whole = objective_of(program_rows("%s --passes 6", run));
    json_decref(program_rows("%s --passes 3 --servers 2 --checkpoint $SCRATCH/adam", run));
    g_assert_cmpfloat(objective_of(program_rows("%s --passes 6 --servers 4 --resume $SCRATCH/adam", run)), ==,
                      whole);
}

/* With steps of 1, a clock's updates add up to the negative gradient, and so does a round's mean move. */
static void the_three_places_agree(void)
{
    const char *run =
        "train logistic --data experiments/data/heart_scale --workers 4 --batch full --passes 12";
    for (const char *const *rule = (const char *[]){"momentum", "nesterov", "adam", NULL}; *rule; rule++) {
        double local = objective_of(
            program_rows("%s --method gd --optimizer %s --step 0.05 --momentum 0.8", run, *rule));
        double outer = objective_of(program_rows(
            "%s --method diloco --step 1 --outer-optimizer %s --outer-step 0.05 --outer-momentum 0.8", run,
            *rule));
        double served = objective_of(program_rows(
            "%s --method ps --servers 2 --step 1 --server-rule %s --reach 0.05 --server-momentum 0.8", run,
            *rule));
        g_assert_cmpfloat(local, <, 0.9 * log(2));
        g_assert_cmpfloat_with_epsilon(outer, local, 1e-12);
        g_assert_cmpfloat_with_epsilon(served, local, 1e-12);
    }
}

/* y = unit (3 a - 2 b + 1), so the least mean squared error is 0, and that of a blank model about 7.5 unit^2.
 */
static void automatic_steps_follow_the_units(void)
{
    static const char *const places[] = {"--optimizer all --batch full --passes 150",
                                         "--optimizer all --batch 4 --passes 40",
                                         "--method diloco --batch 4 --outer-optimizer all --passes 150",
                                         "--method ps --batch 4 --server-rule all --passes 150"};
    for (int power = -3; power <= 3; power += 6) {
        double unit = pow(10, power);
        g_autoptr(GString) table = g_string_new("a,b,y\n");
        for (int i = 0; i < 160; i++)
            g_string_append_printf(table, "%.17g,%.17g,%.17g\n", sin(i), cos(3 * i),
                                   unit * (3 * sin(i) - 2 * cos(3 * i) + 1));
        g_autofree char *path = scratch_file("table.csv", table->str);
        for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
            json_auto_t *rows = program_rows("train linear --data %s %s", path, places[i]);
            g_assert_cmpuint(json_array_size(rows), >=, 7);
            for (size_t row = 0; row < json_array_size(rows); row++)
                g_assert_cmpfloat(row_number(json_array_get(rows, row), "objective"), <, 0.075 * unit * unit);
        }
    }
}

/* Guessing among ten classes costs ln 10 = 2.3, and unclipped runs of these seeds end there. */
static void outer_momentum_leaves_a_cnn_learning(void)
{
    const char *run = "train cnn --data generated:images,rows=500 --method diloco";
    json_auto_t *rows = program_rows("%s --passes 100 --seed 1,3", run);
    g_assert_cmpuint(json_array_size(rows), ==, 2);
    for (size_t row = 0; row < json_array_size(rows); row++) {
        g_assert_cmpfloat(row_number(json_array_get(rows, row), "objective"), <, 0.5);
        g_assert_cmpfloat(row_number(json_array_get(rows, row), "clip"), ==, 5);
    }
    /* With no momentum there is no clipping, so this is still local SGD. */
    g_assert_cmpfloat(objective_of(program_rows("%s --passes 20 --outer-step 1 --outer-momentum 0", run)), ==,
                      objective_of(program_rows(
                          "train cnn --data generated:images,rows=500 --method local-sgd --passes 20")));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/optimizers/released-checkpoints", released_server_rules_resume);
    g_test_add_func("/optimizers/other-servers", a_servers_state_resumes_on_other_servers);
    g_test_add_func("/optimizers/three-places", the_three_places_agree);
    g_test_add_func("/optimizers/automatic-steps", automatic_steps_follow_the_units);
    g_test_add_func("/optimizers/outer-momentum", outer_momentum_leaves_a_cnn_learning);
    return g_test_run();
}
