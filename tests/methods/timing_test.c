/* The timing-only workload on SimGrid, against closed forms. */
#include "support/paths.h"
#include "support/program.h"
#include "support/simulate.h"
#include "support/train.h"

static const double L = 1e-4, B = 1.25e9, M = 0x1p32, C = 0.3, SPEED = 1e12;

static training_settings timed(const char *method_name, int workers)
{
    training_settings settings = train_defaults("timing", method_name, NULL);
    settings.workers = workers;
    train_assign(&settings.workload, "gradient-size=%.0f step-time=%.17gs", M, (double)C);
    settings.cluster.speed_flops = SPEED;
    settings.cluster.rates = (collective_rates){L, B};
    settings.exchange.allreduce = family_find(collective_allreduce.algorithms, "ring", NULL);
    return settings;
}

static double elapsed_s(training_settings settings, int64_t passes)
{
    settings.stop.passes = passes;
    g_autoptr(dataset) data = train_load(&settings);
    g_autoptr(training) run = train_prepare(settings, data);
    net_task task = training_task(run);
    const platform_settings platform = {L, B, SPEED, .reuse_rounds = true};
    g_auto(cluster_outcome) outcome = simulate(&platform, 1, &task);
    g_assert_null(outcome.stall);
    return outcome.elapsed_s;
}

/* Headers are real bytes, and the formulas have none. */
static void assert_step(training_settings settings, double expected_s)
{
    g_assert_cmpfloat_with_epsilon((elapsed_s(settings, 8) - elapsed_s(settings, 4)) / 4 / expected_s, 1,
                                   1e-6);
}

static double ring_s(int workers, double size_bytes)
{
    return 2 * (workers - 1) * (L + size_bytes / workers / B);
}

static void ring(void)
{
    for (int workers = 1; workers <= 150; workers = 3 * workers + 1)
        assert_step(timed("gd", workers), C + ring_s(workers, M));
    training_settings settings = timed("local-sgd", 16);
    settings.local_steps = 4;
    assert_step(settings, C + ring_s(16, M) / 4);
}

static void parameter_server(void)
{
    static const int shapes[][2] = {{8, 1}, {16, 4}, {7, 7}, {3, 8}, {40, 3}, {130, 2}};
    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
        training_settings settings = timed("ps", shapes[i][0]);
        settings.servers.servers = shapes[i][1];
        assert_step(settings, C + 2 * L + 2 * fmax(1, (double)shapes[i][0] / shapes[i][1]) * M / B);
    }
}

static void gossip_and_backups(void)
{
    training_settings settings = timed("gossip", 12);
    assert_step(settings, C + L + M / B);
    train_assign(&settings.method, "graph=ring");
    assert_step(settings, C + L + 2 * M / B);
    settings = timed("backup", 12);
    train_assign(&settings.method, "backups=0");
    assert_step(settings, C + 2 * L + 2 * 12 * M / B);
}

/* Whichever is slower, finishing a bucket or summing it, sets the pace after the first. */
static void buckets(void)
{
    for (int slow = 0; slow < 2; slow++) {
        training_settings settings = timed("gd", 8);
        settings.exchange.buckets = 16;
        settings.exchange.backward_share = 0.75;
        double step_s = slow ? 20 : 2;
        train_assign(&settings.workload, "step-time=%gs", step_s);
        double finish_s = 0.75 * step_s / 16, sum_s = ring_s(8, M / 16);
        g_assert_true((finish_s > sum_s) == slow);
        assert_step(settings, 0.25 * step_s + finish_s + 15 * fmax(finish_s, sum_s) + sum_s);
    }
}

static double step_field(const char *field, const char *arguments)
{
    g_autoptr(json_t) rows = program_rows(
        "train timing --gradient-size 4GiB --step-time 300ms --latency 100us --bandwidth 10Gbps --speed 1Tf "
        "--allreduce ring --method diloco --passes 64 %s",
        arguments);
    return row_number(json_array_get(rows, 0), field);
}

/* In an island of two the broadcast is one transfer. */
static void islands(void)
{
    const char *pairs = "--workers 6 --islands 3 --local-steps 4";
    double round_s = 4 * (C + ring_s(2, M)) + ring_s(3, M) + L + M / B;
    g_assert_cmpfloat_with_epsilon(step_field("per_step_s", pairs) / (round_s / 4), 1, 1e-6);
    g_assert_cmpfloat_with_epsilon(step_field("model_s", pairs) / (16 * round_s), 1, 1e-6);
    g_assert_cmpfloat_with_epsilon(step_field("bytes", pairs) / M / 16, 3 * 4 * 2 + 2 * 2 + 3, 1e-6);

    /* Two sites, between which each round sends half of the model each way, twice. */
    const double wan_s = 2 * (0.05 + M / 2 / 1.25e8);
    const char *sites = "--workers 4 --islands 2 --local-steps 8 --topology sites --wan-latency 50ms "
                        "--wan-bandwidth 1Gbps";
    round_s = 8 * (C + ring_s(2, M)) + wan_s + L + M / B;
    g_assert_cmpfloat_with_epsilon(step_field("per_step_s", sites) / (round_s / 8), 1, 1e-6);
}

/* A fragment takes between two and three steps to arrive, and the next sets off later than that. */
static void streaming(void)
{
    double fragment_s = ring_s(2, M / 4);
    g_assert_true(fragment_s > 2 * C && fragment_s < 3 * C);
    for (int overlap = 0; overlap <= 3; overlap++) {
        g_autofree char *flags =
            g_strdup_printf("--workers 2 --local-steps 32 --fragments 4 --overlap-steps %d", overlap);
        double exposed_s = fmax(0, fragment_s - overlap * C);
        g_assert_cmpfloat_with_epsilon(step_field("per_step_s", flags) / (C + 4 * exposed_s / 32), 1, 1e-6);
    }
}

/* Top-k sends 8 bytes a kept cell. It costs 5 flops a cell to encode and 1 a kept cell to decode, which a
 * sender also does for its residual. */
static void compression_pays_its_way(void)
{
    double cells = M / 4, kept = cells / 64, encode_s = (5 * cells + kept) / SPEED;
    training_settings settings = timed("gd", 8);
    settings.exchange.how.codec = train_choice(&codecs, "top-k", NULL);
    train_assign(&settings.exchange.how.codec, "keep=%.17g", 1.0 / 64);
    assert_step(settings, C + encode_s + 7 * (L + 8 * kept / B) + 8 * kept / SPEED);
    settings.method = train_choice(&methods, "ps", NULL);
    assert_step(settings, C + encode_s + (L + 8 * 8 * kept / B) + 8 * kept / SPEED + (L + 8 * M / B));
}

static void assert_step_takes(double expected_s, double at_flops, const char *arguments)
{
    g_autoptr(json_t) rows =
        program_rows("train timing --gradient-size 4B --step-time 1s --workers 2 --passes 1 %s", arguments);
    g_assert_cmpfloat_with_epsilon(row_number(json_array_get(rows, 0), "per_step_s"), expected_s, 1e-3);
    g_assert_cmpfloat(row_number(json_array_get(rows, 0), "step_speed_flops"), ==, at_flops);
}

static void the_step_time_refers_to_a_stated_speed(void)
{
    assert_step_takes(1, 5e9, "--speed 5Gf");
    assert_step_takes(0.4, 2e9, "--speed 5Gf --step-speed 2Gf");
    for (int fast_first = 0; fast_first < 2; fast_first++) {
        g_autofree char *zone = g_strdup_printf(
            "<zone id='z' routing='Full'><host id='a' speed='%dGf'/><host id='b' speed='%dGf'/><link id='l' "
            "bandwidth='1GBps' latency='0s'/><route src='a' dst='b'><link_ctn id='l'/></route></zone>",
            fast_first ? 6 : 2, fast_first ? 2 : 6);
        g_free(scratch_platform(zone));
        assert_step_takes(3, 6e9, "--platform $SCRATCH/platform.xml");
        assert_step_takes(0.5, 1e9, "--platform $SCRATCH/platform.xml --step-speed 1Gf");
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/timing/ring", ring);
    g_test_add_func("/timing/parameter-server", parameter_server);
    g_test_add_func("/timing/gossip-and-backups", gossip_and_backups);
    g_test_add_func("/timing/buckets", buckets);
    g_test_add_func("/timing/islands", islands);
    g_test_add_func("/timing/streaming", streaming);
    g_test_add_func("/timing/compression", compression_pays_its_way);
    g_test_add_func("/timing/step-speed", the_step_time_refers_to_a_stated_speed);
    return g_test_run();
}
