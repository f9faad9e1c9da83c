/* The options that choose and deal the data, through the command. */
#include "support/json.h"
#include "support/program.h"

static double field_of(const json_t *rows, size_t row, const char *name)
{
    const json_t *field = json_object_get(json_array_get(rows, row), name);
    g_assert_true(json_is_number(field));
    return json_number_value(field);
}

static void test_holdout(void)
{
    const struct {
        const char *problem, *metric;
    } cases[] = {{"linear --data generated:regression,rows=200", "test_rmse"},
                 {"logistic --data generated:classification,rows=200", "test_accuracy"},
                 {"mf --data generated:ratings,users=20,items=20,rows=200", "test_rmse"},
                 {"kan --data generated:triangle,rows=200", "test_rmse"},
                 {"softmax --data generated:images,size=8,rows=200", "test_accuracy"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_t) rows = program_rows("train %s --holdout 0.1,0.25 --passes 1", cases[i].problem);
        g_assert_cmpfloat(field_of(rows, 0, "samples"), ==, 180);
        g_assert_cmpfloat(field_of(rows, 1, "samples"), ==, 150);
        g_assert_cmpfloat(field_of(rows, 1, cases[i].metric), >, 0);
    }
}

/* A pass waits for the largest shard. With ten groups and a tiny concentration that has at least a tenth of
 * the data, where an even share is a fortieth. */
static void test_dirichlet_shards_stay_unequal(void)
{
    const char *problems[] = {"mf --data generated:ratings,users=400,items=10,skew=0,rows=8000 --rank 2",
                              "lda --data generated:corpus,rows=400,words=20,length=20 --topics 2",
                              "logistic --data generated:classification,rows=4000,features=20 --batch 1"};
    for (size_t i = 0; i < G_N_ELEMENTS(problems); i++) {
        g_autoptr(json_t) rows = program_rows("train %s --workers 40 --passes 1 --speed 1kf --partition "
                                              "shuffled,dirichlet --concentration 1e-6",
                                              problems[i]);
        g_assert_cmpfloat(field_of(rows, 1, "samples"), ==, field_of(rows, 0, "samples"));
        g_assert_cmpfloat(field_of(rows, 1, "simulated_s"), >, 1.5 * field_of(rows, 0, "simulated_s"));
    }
}

static void test_found_labels_are_inputs(void)
{
    g_free(program_output(
        "cd $SCRATCH && gradlab generate images --rows 60 --size 8 --output a-images-idx3-ubyte && "
        "gradlab generate images --rows 60 --labels 1 --output a-labels-idx1-ubyte.gz"));
    const char *train = "cd $SCRATCH && gradlab train softmax --data a-images-idx3-ubyte --passes 1";
    assert_prints("1\n", "%s --out results >log && grep -c a-labels-idx1-ubyte.gz results/manifest.json",
                  train);
    assert_exits(2, "would destroy an input", "%s --output a-labels-idx1-ubyte.gz", train);
    assert_exits(2, "has 7 labels, but", "%s --labels generated:images,rows=7,labels=1", train);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/train-command/holdout", test_holdout);
    g_test_add_func("/train-command/dirichlet-shards-stay-unequal", test_dirichlet_shards_stay_unequal);
    g_test_add_func("/train-command/found-labels-are-inputs", test_found_labels_are_inputs);
    return g_test_run();
}
