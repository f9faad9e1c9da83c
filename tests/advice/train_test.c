#include "support/program.h"

#include "lab/store/row.h"

#include <math.h>

#define PROBLEM "logistic --data experiments/data/heart_scale --speed 10Mf --target 0.356 --passes 100"
#define LISTS " --method local-sgd --workers 1,4,16 --local-steps 4,32 --step auto,0.004,0.02,0.1,0.5"

static void finds_the_best_of_a_sweep_at_a_fifth_of_its_passes(void)
{
    g_autoptr(json_t) sweep = program_rows("train " PROBLEM LISTS);
    double best_s = INFINITY, passes = 0;
    for (size_t i = 0; i < json_array_size(sweep); i++) {
        const json_t *row = json_array_get(sweep, i);
        passes += row_number(row, "passes");
        if (g_str_equal(row_text(row, "status"), "reached"))
            best_s = fmin(best_s, row_number(row, "simulated_s"));
    }
    g_autoptr(json_t) advice = program_rows("advise " PROBLEM LISTS);
    const json_t *winner = json_array_get(advice, 0);
    g_assert_cmpfloat(row_number(winner, "search_candidates"), ==, json_array_size(sweep));
    g_assert_cmpfloat_with_epsilon(row_number(winner, "to_target_s") / best_s, 1, 0.1);
    g_assert_cmpfloat(row_number(winner, "search_passes"), <=, passes / 5);
}

static void keeps_what_is_fixed_and_prints_the_winners_command(void)
{
    g_autoptr(json_t) advice =
        program_rows("advise " PROBLEM " --workers 4 --step auto --compress top-k --staleness 1");
    for (size_t i = 0; i < json_array_size(advice); i++) {
        const json_t *row = json_array_get(advice, i);
        g_assert_cmpfloat(row_number(row, "workers"), ==, 4);
        g_assert_cmpstr(row_text(row, "compress"), ==, "top-k");
        g_assert_true(!g_str_equal(row_text(row, "method"), "ps") || row_number(row, "staleness") == 1);
    }
    const json_t *winner = json_array_get(advice, 0);
    g_autoptr(json_t) again = program_rows(row_text(winner, "command") + strlen("gradlab "));
    g_assert_cmpstr(row_text(json_array_get(again, 0), "status"), ==, "reached");
    g_assert_cmpfloat(row_number(json_array_get(again, 0), "simulated_s"), ==,
                      row_number(winner, "to_target_s"));
}

static void says_when_there_is_no_answer(void)
{
#define ADVISE                                                                                               \
    "gradlab advise logistic --data experiments/data/heart_scale --workers 2 --method gd --step auto"
    assert_exits(2, "needs --target", ADVISE);
    assert_exits(2, "already meets", ADVISE " --target 1");
    assert_exits(2, "takes one --target", ADVISE " --target 0.4,0.5");
    assert_exits(2, "takes no --output", ADVISE " --target 0.4 --output $SCRATCH/model.csv");
    assert_exits(2, "missing", "gradlab advise logistic --data missing --target 0.4");
    g_autofree char *text = program_output(ADVISE " --target 0.3 --passes 20");
    g_assert_nonnull(strstr(text, "Nothing reached the target"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/advise/train/best", finds_the_best_of_a_sweep_at_a_fifth_of_its_passes);
    g_test_add_func("/advise/train/command", keeps_what_is_fixed_and_prints_the_winners_command);
    g_test_add_func("/advise/train/no-answer", says_when_there_is_no_answer);
    return g_test_run();
}
