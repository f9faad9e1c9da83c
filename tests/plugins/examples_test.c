/* The example plug-ins, each wherever a built-in member of its family works. */
#include "support/paths.h"
#include "support/program.h"

#include <math.h>

#define PLUGINS "$(printf -- '--plugin %%s ' $BUILD/plugins/{fm,lion,dgc,easgd,sampled,grid}.so) "
#define HEART "--data experiments/data/heart_scale "
#define ALL_AT_ONCE                                                                                          \
    "train fm " HEART PLUGINS "--method easgd --optimizer lion --compress dgc --workers 4 "                  \
    "--batch 4 --local-steps 4 --step 0.003 --factors 2 --dgc-momentum 0.3 --elasticity 0.5 "
#define EARLY_SENDS                                                                                          \
    "train mf --data generated:ratings,rows=4000 --method ps --budget 50Mbps --speed 10Mf --passes "         \
    "3 " PLUGINS

static double first_number(json_t *rows, const char *field)
{
    g_autoptr(json_t) owned = rows;
    return row_number(json_array_get(owned, 0), field);
}

static void test_help_and_lists(void)
{
    assert_prints("6\n", "gradlab list " PLUGINS
                         "| grep -E '^  (fm|lion|dgc|easgd|sampled|grid) ' | sort -u | wc -l");
    static const char *const words[] = {"fm",           "lion",           "dgc",           "easgd",
                                        "sampled",      "grid",           "--plugin",      "--factors",
                                        "--elasticity", "--dgc-momentum", "--weight-floor"};
    g_autofree char *help = program_output("gradlab train --help " PLUGINS);
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        g_assert_nonnull(strstr(help, words[i]));
    assert_exits(0, "", "gradlab train fm --help " PLUGINS "| grep -e --factors");
}

static void test_all_and_figures(void)
{
    static const char *const cases[][2] = {
        {"dgc", "train logistic " HEART "--passes 3 --method gd --compress all"},
        {"lion", "train logistic " HEART "--passes 3 --method gd --optimizer all"},
        {"lion", "train logistic " HEART "--passes 3 --method ps --server-rule all --server-beta2 0.9"},
        {"lion", "train logistic " HEART "--passes 3 --method diloco --outer-optimizer all"},
        {"easgd", "train logistic " HEART "--passes 3 --method all"},
        {"fm", "train linear,fm " HEART "--passes 3"},
        {"sampled", "train logistic " HEART "--passes 3 --method ps --budget 1Mbps --priority all"},
        {"grid", "collective allreduce --algorithm all --size 1kB,1MB"},
    };
    g_autofree char *gnuplot = g_find_program_in_path("gnuplot");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_exits(0, "", "gradlab %s " PLUGINS "--out $SCRATCH/%s && grep -qw %s $SCRATCH/%s/%s",
                     cases[i][1], cases[i][0], cases[i][0], cases[i][0],
                     gnuplot ? "figures/*.svg" : "runs.csv");
}

/* With no momentum, DGC is top-k with classical error feedback, apart from sending floats. */
static void test_codec(void)
{
#define SPARSE                                                                                               \
    "train logistic " HEART PLUGINS "--method gd --batch 8 --step 0.1 --keep 0.2 --passes 5 --compress "
    double top_k = first_number(program_rows(SPARSE "top-k --feedback classic"), "objective");
    g_assert_cmpfloat_with_epsilon(first_number(program_rows(SPARSE "dgc --dgc-momentum 0"), "objective"),
                                   top_k, 1e-6);
    g_assert_cmpfloat(fabs(first_number(program_rows(SPARSE "dgc"), "objective") - top_k), >, 1e-3);
}

/* Adam without its running means also steps by the sign of the gradient. */
static void test_optimizer(void)
{
#define SIGNS                                                                                                \
    "train logistic " HEART PLUGINS "--method gd --step 0.01 --passes 5 --momentum 0 --beta2 0 --optimizer "
    g_assert_cmpfloat_with_epsilon(first_number(program_rows(SIGNS "lion"), "objective"),
                                   first_number(program_rows(SIGNS "adam --epsilon 1e-30"), "objective"),
                                   1e-9);
}

/* Without elasticity, workers never hear of each other, as in local SGD that averages only at the end. */
static void test_method(void)
{
#define LOCAL "train logistic " HEART PLUGINS "--workers 2 --batch 1 --step 0.01 --passes 1 --method "
    double apart = first_number(program_rows(LOCAL "local-sgd --local-steps 135"), "objective");
    g_assert_cmpfloat_with_epsilon(
        first_number(program_rows(LOCAL "easgd --local-steps 5 --elasticity 0"), "objective"), apart, 1e-9);
    g_assert_cmpfloat(fabs(first_number(program_rows(LOCAL "easgd --local-steps 5"), "objective") - apart), >,
                      1e-6);
}

/* No linear model fits a product of two features, and a factorization machine fits it exactly. */
static void test_workload(void)
{
    g_free(scratch_file("product.csv", "a,b,y\n1,1,1\n1,-1,-1\n-1,1,-1\n-1,-1,1\n"));
    g_autoptr(json_t) rows = program_rows("train fm --data $SCRATCH/product.csv " PLUGINS
                                          "--workers 2 --method gd --step 0.1 --passes 500");
    g_assert_cmpfloat(row_number(json_array_get(rows, 0), "mae"), <, 1e-3);
}

static void test_priority(void)
{
    g_autoptr(json_t) rows = program_rows(EARLY_SENDS "--priority sampled --weight-floor 1e-9,1e9");
    g_assert_cmpfloat(row_number(json_array_get(rows, 0), "objective"), !=,
                      row_number(json_array_get(rows, 1), "objective"));
}

static void test_algorithm(void)
{
    g_autoptr(json_t) rows =
        program_rows("collective allreduce " PLUGINS
                     "--algorithm grid --machines 2..16:+1 --size 1001 --payload yes --reduce-rate 1GB/s");
    g_assert_cmpuint(json_array_size(rows), ==, 15);
    for (size_t i = 0; i < json_array_size(rows); i++)
        g_assert_cmpfloat_with_epsilon(row_number(json_array_get(rows, i), "relative_error"), 0, 1e-9);
    /* On a large torus it is the fastest, and so the default. */
    assert_exits(0, "",
                 "gradlab collective allreduce " PLUGINS
                 "--topology torus --machines 36 --size 1MB --format csv | grep ,grid,");
}

static void test_resume(void)
{
    assert_exits(0, "",
                 "gradlab " ALL_AT_ONCE "--passes 8 --output $SCRATCH/whole && "
                 "gradlab " ALL_AT_ONCE "--passes 4 --checkpoint $SCRATCH/half && "
                 "gradlab " ALL_AT_ONCE "--passes 8 --resume $SCRATCH/half --output $SCRATCH/resumed && "
                 "cmp $SCRATCH/whole $SCRATCH/resumed");
}

static void test_advice(void)
{
    assert_exits(0, "", "gradlab advise allreduce " PLUGINS "--machines 9 | grep -w grid");
    assert_exits(0, "", "gradlab explain allreduce " PLUGINS "--algorithm grid | grep 'r = 4'");
    assert_exits(0, "",
                 "gradlab advise fm " HEART PLUGINS
                 "--target 0.3 --workers 2 --optimizer lion --step 0.01 --passes 20 "
                 "--format csv | grep easgd");
}

static void test_mpi(void)
{
    g_autofree char *mpi = build_path("gradlab-mpi");
    if (!g_file_test(mpi, G_FILE_TEST_EXISTS)) {
        g_test_skip("built without MPI");
        return;
    }
    assert_exits(0, "",
                 "gradlab " ALL_AT_ONCE "--passes 4 --output $SCRATCH/simulated && " MPIRUN
                 " -n 4 gradlab-mpi " ALL_AT_ONCE
                 "--passes 4 --output $SCRATCH/real && cmp $SCRATCH/simulated $SCRATCH/real");
    assert_exits(0, "",
                 MPIRUN " -n 4 gradlab-mpi train fm " HEART PLUGINS
                        "--allreduce grid --passes 2 --format csv | grep ,grid,");
    assert_exits(0, "", MPIRUN " -n 3 gradlab-mpi " EARLY_SENDS "--workers 2 --servers 1 --priority sampled");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_autofree char *built = build_path(".");
    g_setenv("BUILD", built, true);
    g_test_add_func("/examples/help", test_help_and_lists);
    g_test_add_func("/examples/all-and-figures", test_all_and_figures);
    g_test_add_func("/examples/codec", test_codec);
    g_test_add_func("/examples/optimizer", test_optimizer);
    g_test_add_func("/examples/method", test_method);
    g_test_add_func("/examples/workload", test_workload);
    g_test_add_func("/examples/priority", test_priority);
    g_test_add_func("/examples/algorithm", test_algorithm);
    g_test_add_func("/examples/resume", test_resume);
    g_test_add_func("/examples/advice", test_advice);
    g_test_add_func("/examples/mpi", test_mpi);
    return g_test_run();
}
