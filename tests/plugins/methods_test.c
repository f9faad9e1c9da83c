/* What the author of a method may rely on. */
#include "support/paths.h"
#include "support/program.h"

#define METHODS "--plugin $BUILD/tests/methods.so "
#define HEART "train logistic --data experiments/data/heart_scale "

static double field_of(const json_t *rows, size_t row, const char *field)
{
    return row_number(json_array_get(rows, row), field);
}

static void each_averaged_vector_has_its_own_feedback(void)
{
    g_autoptr(json_t) rows =
        program_rows(HEART METHODS "--method gd,twice --optimizer momentum --step 0.1 --passes 10 "
                                   "--compress top-k --feedback classic,reset,ef21");
    for (size_t i = 0; i < 3; i++)
        g_assert_cmpfloat(field_of(rows, i, "objective"), ==, field_of(rows, 3 + i, "objective"));
}

/* A step, the model to a neighbour, and two rounds of an allreduce of one number. */
static void timing_sends_a_model_at_its_given_size(void)
{
    g_autoptr(json_t) rows =
        program_rows("train timing " METHODS "--method circle --gradient-size 125MB --step-time 1s");
    g_assert_cmpfloat_with_epsilon(field_of(rows, 0, "per_step_s"), 1 + (1e-4 + 1) + 2 * 1e-4, 1e-6);
}

static void a_method_knows_when_its_state_is_fresh(void)
{
    g_autoptr(json_t) before = program_rows(HEART "--method gd --passes 30 --checkpoint $SCRATCH/fresh");
    g_autoptr(json_t) after = program_rows(
        HEART
        "--plugin $BUILD/plugins/easgd.so --method easgd --step 1e-12 --passes 32 --resume $SCRATCH/fresh");
    g_assert_cmpfloat_with_epsilon(field_of(after, 0, "objective"), field_of(before, 0, "objective"), 1e-9);
}

static void an_unused_workload_disturbs_no_other(void)
{
    assert_exits(0, "",
                 "gradlab train lda --data generated:corpus,rows=9 --passes 1 --plugin $BUILD/plugins/fm.so");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_autofree char *build = build_path(".");
    g_setenv("BUILD", build, true);
    g_test_add_func("/methods/feedback", each_averaged_vector_has_its_own_feedback);
    g_test_add_func("/methods/timing", timing_sends_a_model_at_its_given_size);
    g_test_add_func("/methods/fresh", a_method_knows_when_its_state_is_fresh);
    g_test_add_func("/methods/unused-workload", an_unused_workload_disturbs_no_other);
    return g_test_run();
}
