/* Codecs in whole runs, as a user starts them. */
#include "support/program.h"

#define HEART "train logistic --data experiments/data/heart_scale "
#define MLP                                                                                                  \
    "train mlp --data generated:classification,rows=400,features=60 --standardize yes --shape 48 --step "    \
    "0.2 --passes 8 "

static double number_at(const json_t *rows, size_t index, const char *field)
{
    return json_number_value(json_object_get(json_array_get(rows, index), field));
}

/* The sample is of format 1, from 3 passes of this command. The program that wrote it gives this objective
 * after 6. */
static void a_residual_of_format_1_is_taken_up(void)
{
    g_autoptr(json_t) rows =
        program_rows(HEART "--method ps --compress top-k --step 0.001 --batch 1 --tolerance 0 "
                           "--passes 6 --resume tests/codecs/samples/top-k-1");
    g_assert_cmpfloat_with_epsilon(number_at(rows, 0, "objective"), 0.53443767303440293, 1e-14);
}

/* PowerSGD sends under a fifth of this model. Where one direction stays plain, that saves two fifths. */
static void powersgd_learns_in_fewer_bytes_under_every_method(void)
{
    const char *const methods[] = {"gd",
                                   "gd --buckets 3",
                                   "local-sgd",
                                   "gossip",
                                   "backup",
                                   "ps",
                                   "ps --servers 2",
                                   "ps --staleness 2 --aggregate tree --fan-in 2"};
    const double most_bytes[] = {0.2, 0.2, 0.2, 0.2, 0.6, 0.6, 0.7, 0.8};
    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++) {
        g_autoptr(json_t) rows =
            program_rows(MLP "--batch 10 --method %s --compress none,powersgd", methods[i]);
        g_assert_cmpfloat(number_at(rows, 1, "bytes"), <, most_bytes[i] * number_at(rows, 0, "bytes"));
        double gain = G_LN2 - number_at(rows, 0, "objective");
        g_assert_cmpfloat(gain, >, 0.05);
        g_assert_cmpfloat(G_LN2 - number_at(rows, 1, "objective"), >, gain / 2);
    }
}

/* With every cell kept nothing is left out, so each kind of feedback must give the plain run. */
static void backup_workers_lose_nothing_to_a_full_encoding(void)
{
    for (const char *const *rule = (const char *const[]){"sgd", "momentum", NULL}; *rule; rule++) {
        const char *run =
            HEART "--method backup --workers 5 --backups 0 --step 0.1 --passes 30 --tolerance 0";
        g_autoptr(json_t) plain = program_rows("%s --optimizer %s", run, *rule);
        g_autoptr(json_t) rows = program_rows(
            "%s --optimizer %s --compress top-k --keep 1 --feedback classic,reset,ef21,none", run, *rule);
        for (size_t i = 0; i < 4; i++)
            g_assert_cmpfloat_with_epsilon(number_at(rows, i, "objective"), number_at(plain, 0, "objective"),
                                           1e-12);
    }
}

static void feedback_helps_backup_workers(void)
{
    g_autoptr(json_t) rows =
        program_rows(HEART "--method backup --workers 8 --backups 2 --speed-spread 1.3 --passes 300 "
                           "--compress top-k --feedback none,classic,reset");
    g_assert_cmpfloat(number_at(rows, 1, "gap"), <, number_at(rows, 0, "gap") / 5);
    g_assert_cmpfloat(number_at(rows, 2, "gap"), <, number_at(rows, 0, "gap") / 5);
}

/* A cell of random-k waits ten steps on average. Under classic feedback its gradients are that stale. */
static void default_feedback_keeps_momentum_stable(void)
{
    g_autoptr(json_t) rows = program_rows(
        "train mlp --data generated:images --shape 32 --batch 8 --rounds 150 --optimizer momentum "
        "--step 0.025 --compress random-k --feedback auto,classic");
    g_assert_cmpfloat(number_at(rows, 0, "objective"), <, number_at(rows, 1, "objective") / 3);
}

static void what_cannot_work_says_why(void)
{
    assert_exits(2, "ps takes no --feedback ef21",
                 "gradlab " HEART "--method ps --compress sign --feedback ef21");
    assert_exits(0, "powersgd saves no bytes on this model",
                 "gradlab " HEART "--method gd --compress powersgd --passes 1");
    assert_exits(0, "rows one by one", "gradlab " MLP "--method ps --compress powersgd --budget 1Gbps");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/training/format-1", a_residual_of_format_1_is_taken_up);
    g_test_add_func("/training/powersgd", powersgd_learns_in_fewer_bytes_under_every_method);
    g_test_add_func("/training/backup/lossless", backup_workers_lose_nothing_to_a_full_encoding);
    g_test_add_func("/training/backup/feedback", feedback_helps_backup_workers);
    g_test_add_func("/training/momentum", default_feedback_keeps_momentum_stable);
    g_test_add_func("/training/refusals", what_cannot_work_says_why);
    return g_test_run();
}
