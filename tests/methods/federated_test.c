/* Federated methods against closed forms. Two clients have the losses a (x - b)^2 / 2 with a = (1, 3) and
 * b = (0, 1), so the optimum is 0.75. Each takes five steps of 0.1 in a round. */
#include "support/paths.h"
#include "support/program.h"

#include <math.h>

/* A row whose squared error is a (x - b)^2 / 2. */
static void write_client(const char *name, double a, double b)
{
    g_autofree char *text = g_strdup_printf("y,x\n%.17g,%.17g\n", b * sqrt(a / 2), sqrt(a / 2));
    g_free(scratch_file(name, text));
}

#define QUADRATIC "train linear --formula 'y ~ x - 1' --standardize no --tolerance 0 "
#define BOTH "--data $SCRATCH/first.csv --data $SCRATCH/second.csv "
#define STEPS "--step 0.1 --local-steps 5 "

static double x_after(const char *options)
{
    write_client("first.csv", 1, 0);
    write_client("second.csv", 3, 1);
    write_client("unit.csv", 1, 1);
    g_autoptr(json_t) rows = program_rows(QUADRATIC "%s", options);
    return row_number(json_object_get(json_array_get(rows, 0), "coefficients"), "x");
}

static void fedavg_stops_short_of_the_optimum(void)
{
    double first = 1 - pow(0.9, 5), second = 1 - pow(0.7, 5);
    g_assert_cmpfloat_with_epsilon(second / (first + second), 0.670133, 1e-6);
    g_assert_cmpfloat_with_epsilon(x_after(BOTH STEPS "--method fedavg"), second / (first + second), 1e-12);
}

static void fedprox_pulls_back(void)
{
    /* y' = y - 0.1 (3 (y - 1) + y) from 0. */
    g_assert_cmpfloat_with_epsilon(
        x_after("--data $SCRATCH/second.csv --workers 1 " STEPS "--method fedprox --proximal 1 --rounds 1"),
        0.75 * (1 - pow(0.6, 5)), 1e-12);
    double plain = x_after(BOTH STEPS "--method fedavg --rounds 3");
    g_assert_cmpfloat(x_after(BOTH STEPS "--method fedprox --proximal 0 --rounds 3"), ==, plain);
    g_assert_cmpfloat_with_epsilon(x_after(BOTH STEPS "--method fedprox --proximal 1e-12 --rounds 3"), plain,
                                   1e-11);
}

/* The paper's rule, written out. */
static double scaffold_by_hand(int rounds)
{
    const double a[] = {1, 3}, b[] = {0, 1};
    double x = 0, c = 0, own[2] = {0};
    for (int round = 0; round < rounds; round++) {
        double moves = 0, changes = 0;
        for (int i = 0; i < 2; i++) {
            double y = x;
            for (int step = 0; step < 5; step++)
                y -= 0.1 * (a[i] * (y - b[i]) - own[i] + c);
            double change = -c - (y - x) / (5 * 0.1);
            own[i] += change;
            changes += change;
            moves += y - x;
        }
        x += moves / 2;
        c += changes / 2;
    }
    return x;
}

static void scaffold_reaches_the_optimum(void)
{
    g_assert_cmpfloat_with_epsilon(x_after(BOTH STEPS "--method scaffold --rounds 3"), scaffold_by_hand(3),
                                   1e-12);
    g_assert_cmpfloat_with_epsilon(x_after(BOTH STEPS "--method scaffold"), 0.75, 1e-12);
    /* Only if c stays the mean of all c_i while one client sits out. */
    g_assert_cmpfloat_with_epsilon(x_after(BOTH STEPS "--method scaffold --participation 1 --rounds 500"),
                                   0.75, 1e-9);
    g_autoptr(json_t) rows =
        program_rows("train timing --gradient-size 1MB --step-time 1s --method fedavg,scaffold");
    g_assert_cmpfloat_with_epsilon(
        row_number(json_array_get(rows, 1), "bytes") / row_number(json_array_get(rows, 0), "bytes"), 2, 1e-4);
}

static void fedadam_has_no_bias_correction(void)
{
    g_assert_cmpfloat_with_epsilon(
        x_after("--data $SCRATCH/unit.csv --workers 1 --step 1 --method fedadam --outer-step 1 --rounds 1"),
        0.1 / (0.1 + 1e-3), 1e-12);
}

/* A whole step takes either client to 1. The fast one fills three buffers alone, which leaves x at 1 - 1/8.
 * The fourth has a move of 1/8 from it, and the slow client's move of 1, which is three rounds old. */
static void fedbuff_weighs_by_staleness(void)
{
    g_assert_cmpfloat_with_epsilon(x_after("--data $SCRATCH/unit.csv --data $SCRATCH/unit.csv --step 1 "
                                           "--method fedbuff --buffer 2 --rounds 4 "
                                           "--outer-step 0.5 --latency 0 --speed 20f --stragglers rank1x7.2"),
                                   0.875 + 0.5 * (0.125 + 1 / sqrt(1 + 3)) / 2, 1e-12);
}

#define TIMED                                                                                                \
    "train timing --gradient-size 1MB --step-time 1s --speed 1000Tf --latency 1ms --bandwidth 10MB/s "       \
    "--method fedavg "

static double round_s(const char *options)
{
    g_autoptr(json_t) rows = program_rows(TIMED "%s", options);
    return row_number(json_array_get(rows, 0), "per_step_s");
}

static void rounds_take_the_time_of_their_links(void)
{
    g_assert_cmpfloat_with_epsilon(round_s("--workers 1000 --participation 5"), 1 + 2 * (1e-3 + 5 * 0.1),
                                   1e-4);
    g_assert_cmpfloat_with_epsilon(round_s("--workers 1000 --participation 5 --client-bandwidth 1MB/s"),
                                   1 + 2 * (1e-3 + 1), 1e-4);
    /* The slowest of 200 draws is within a few percent of the spread. */
    double uneven_s = round_s("--workers 200 --bandwidth 1000GB/s --client-speed-spread 8");
    g_assert_cmpfloat(uneven_s, >, 7.5);
    g_assert_cmpfloat(uneven_s, <, 8.01);
}

/* Speeds are even on a logarithmic scale, so a deadline of 2 s leaves out two thirds of those from 1 s to 8
 * s. */
static void a_deadline_leaves_out_the_slow(void)
{
    g_autoptr(json_t) rows = program_rows(
        TIMED "--workers 10000 --participation 50 --bandwidth 1000GB/s --latency 0 "
              "--local-steps 16 --step-time 62.5ms --client-speed-spread 8 --deadline 2s --rounds 40");
    const json_t *row = json_array_get(rows, 0);
    g_assert_cmpfloat_with_epsilon(row_number(row, "simulated_s"), 40 * 2, 1e-3);
    g_assert_cmpfloat_with_epsilon(row_number(row, "missed") / (40 * 50), 2.0 / 3, 0.04);
}

/* However slow the late ones are, they keep no other client from its turn, and send nothing after the
 * deadline. */
static void late_clients_stop_at_the_deadline(void)
{
    static const char *const slowness[] = {
        "--gradient-size 1kB --step-time 10ms --client-speed-spread 100",
        "--gradient-size 100kB --step-time 1us --client-bandwidth 160Mbps --client-bandwidth-spread 100"};
    for (size_t i = 0; i < G_N_ELEMENTS(slowness); i++) {
        g_autoptr(json_t) rows =
            program_rows("train timing --method fedavg --workers 10000 --participation 100 --latency 1us "
                         "--bandwidth 1000Gbps --deadline 30ms --rounds 30 %s",
                         slowness[i]);
        g_assert_cmpfloat_with_epsilon(row_number(json_array_get(rows, 0), "missed") / 3000,
                                       1 - log(3) / log(100), 0.025);
    }
    g_autoptr(json_t) rows =
        program_rows(TIMED "--workers 1 --latency 0 --client-bandwidth 1MB/s --deadline 250ms --rounds 1");
    g_assert_cmpfloat_with_epsilon(row_number(json_array_get(rows, 0), "bytes"), 250000, 100);
}

#define HEART                                                                                                \
    "gradlab train logistic --data experiments/data/heart_scale --workers 30 --participation 4 --partition " \
    "dirichlet "

static void rounds_resume_and_ignore_timing(void)
{
    static const char *const choices[] = {"scaffold", "fedadam --compress top-k",
                                          "fedprox --compress sign --feedback ef21",
                                          "fedavg --compress top-k --feedback reset --optimizer adam"};
    for (size_t i = 0; i < G_N_ELEMENTS(choices); i++)
        assert_prints("",
                      "cd $SCRATCH && train() { " HEART "--method %s \"$@\" >log; } && "
                      "train --rounds 20 --output whole.csv --client-speed-spread 9 && train --rounds 7 "
                      "--checkpoint kept && "
                      "train --rounds 20 --resume kept --output resumed.csv && cmp whole.csv resumed.csv",
                      choices[i]);
}

/* A deadline doubles the ranks, and one that every client meets changes nothing else. */
static void resuming_on_other_ranks_keeps_what_was_learnt(void)
{
    assert_prints(
        "", "cd $SCRATCH && train() { " HEART "--method scaffold \"$@\" >log; } && "
            "train --rounds 20 --output whole.csv && train --rounds 7 --checkpoint few && "
            "train --rounds 20 --resume few --deadline 1h --output resumed.csv && cmp whole.csv resumed.csv");
}

static void a_deadline_that_nobody_meets_is_noted(void)
{
    assert_exits(0, "no client answered in time", HEART "--method fedavg --deadline 1us");
    assert_prints("", HEART "--method fedavg --deadline 1s 2>&1 >/dev/null");
}

static void passes_are_counted_in_samples(void)
{
    g_autoptr(json_t) rows = program_rows("%s --method fedavg --step 0.001 --passes 10 --seed 1..4:+1",
                                          HEART + strlen("gradlab "));
    for (size_t i = 0; i < json_array_size(rows); i++)
        g_assert_cmpfloat_with_epsilon(row_number(json_array_get(rows, i), "passes"), 10.49, 0.5);
    assert_prints(
        "20\n",
        "gradlab train logistic --data experiments/data/heart_scale --method gd --batch 8 --rounds 27 "
        "--checkpoint $SCRATCH/other >/dev/null && gradlab train logistic --data "
        "experiments/data/heart_scale "
        "--method fedavg --passes 20 --resume $SCRATCH/other | awk 'END {print $2}'");
}

static void impossible_federations_are_refused(void)
{
    assert_exits(2, "more than the 30 clients", HEART "--method fedavg --participation 31");
    assert_exits(2, "give a --participation",
                 "gradlab train linear --data generated:regression --method fedavg --workers 100000");
    assert_exits(2, "not both", HEART "--method fedavg --local-steps 2 --local-passes 2");
    assert_exits(2, "a part of its model",
                 "gradlab train mf --data generated:ratings,rows=500 --method fedavg");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/federated/fedavg", fedavg_stops_short_of_the_optimum);
    g_test_add_func("/federated/fedprox", fedprox_pulls_back);
    g_test_add_func("/federated/scaffold", scaffold_reaches_the_optimum);
    g_test_add_func("/federated/fedadam", fedadam_has_no_bias_correction);
    g_test_add_func("/federated/fedbuff", fedbuff_weighs_by_staleness);
    g_test_add_func("/federated/times", rounds_take_the_time_of_their_links);
    g_test_add_func("/federated/deadline", a_deadline_leaves_out_the_slow);
    g_test_add_func("/federated/resume", rounds_resume_and_ignore_timing);
    g_test_add_func("/federated/resume-on-other-ranks", resuming_on_other_ranks_keeps_what_was_learnt);
    g_test_add_func("/federated/hopeless-deadline", a_deadline_that_nobody_meets_is_noted);
    g_test_add_func("/federated/passes", passes_are_counted_in_samples);
    g_test_add_func("/federated/late-clients", late_clients_stop_at_the_deadline);
    g_test_add_func("/federated/refusals", impossible_federations_are_refused);
    return g_test_run();
}
