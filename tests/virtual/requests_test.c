/* Groups, channels and requests. Times are worked out by hand, for L = 1 s, B = 100 B/s and 10 flop/s in
 * memory, and from a ring's 2(P - 1)(L + M/(PB)) on SimGrid. */
#include "collectives/collective.h"
#include "net/background.h"
#include "net/group.h"
#include "support/concurrent.h"
#include "support/memory_cluster.h"
#include "support/random.h"
#include "support/simulate.h"

#include <math.h>

static const platform_settings slow = {.latency_s = 1, .bandwidth_Bps = 100, .speed_flops = 10};

static const platform_settings ideal = {
    .latency_s = 1e-4, .bandwidth_Bps = 1e8, .speed_flops = 1e9, .ranks_per_node = 1, .reuse_rounds = true};

static void test_payloads_under_random_schedules(void)
{
    for (uint64_t seed = 0; seed < (g_test_thorough() ? 5000 : 150); seed++) {
        net_task task = {2 + (int)(seed % 8), &seed, concurrent_collectives};
        g_auto(cluster_outcome) outcome = memory_run_random(&task, seed);
        g_assert_null(outcome.stall);
    }
}

static bool halt_at_last_rank(G_GNUC_UNUSED void *seed, int rank, G_GNUC_UNUSED const void *data,
                              G_GNUC_UNUSED size_t size_bytes)
{
    return rank < 3;
}

static void test_a_halt_ends_requests(void)
{
    for (uint64_t seed = 0; seed < 30; seed++) {
        net_task task = {4, &seed, concurrent_collectives};
        g_auto(cluster_outcome) whole = memory_run_random(&task, seed);
        task.observer = halt_at_last_rank;
        g_auto(cluster_outcome) halted = memory_run_random(&task, seed);
        g_assert_cmpfloat(halted.elapsed_s, <, whole.elapsed_s);
    }
}

/* One transfer between ranks 0 and 1, or some work, as a request. */
typedef struct {
    net_group group;
    net_transfer transfer;
    net_single_round round;
    net_request request;
} step;

static net_request *start_step(step *self, net *rank, int channel, uint64_t size_bytes, double flops)
{
    net *within = net_group_init(&self->group, rank, (net_members){2}, channel);
    self->transfer = (net_transfer){1 - rank->rank, rank->rank == 0, size_bytes};
    net_start(within, &self->request,
              net_single_round_init(&self->round, (net_round){&self->transfer, size_bytes > 0, flops}));
    return &self->request;
}

static void wait_for_each(net *self, G_GNUC_UNUSED void *context)
{
    step steps[4];
    net_request *requests[] = {start_step(&steps[0], self, 1, 300, 0), start_step(&steps[1], self, 1, 100, 0),
                               start_step(&steps[2], self, 2, 100, 0), start_step(&steps[3], self, 3, 0, 30)};
    static const int order[] = {2, 3, 0, 1}, ends_s[] = {2, 3, 4, 6};
    for (int i = 0; i < 4; i++) {
        g_assert_cmpint(net_wait_any(self, requests, 4), ==, order[i]);
        g_assert_cmpfloat(net_now(self), ==, ends_s[i]);
        requests[order[i]] = NULL;
    }
    g_assert_cmpfloat(self->tally.compute_s, ==, 3);
    g_assert_cmpfloat(self->tally.communicate_s, ==, 3);

    start_step(&steps[0], self, 0, 300, 0);
    net_run_rounds(self, net_single_round_init(&steps[1].round, (net_round){&steps[1].transfer, 1}));
    g_assert_cmpfloat(net_now(self), ==, 6 + 4 + 2);
}

static void test_requests_end_in_their_own_time(void)
{
    g_auto(cluster_outcome) outcome = memory_run_fixed(&(net_task){2, .body = wait_for_each}, &slow);
    g_assert_cmpfloat(outcome.elapsed_s, ==, 12);
}

/* Its additions take 1 s after each of two rounds of 2 s. */
static void two_rounds(net *self, G_GNUC_UNUSED void *context)
{
    net_single_round round;
    net_transfer transfer = {1 - self->rank, self->rank == 0, 100};
    for (int i = 0; i < 2; i++)
        net_run_rounds(self, net_single_round_init(&round, (net_round){&transfer, 1, 10}));
}

static void compute_in_front(net *self, G_GNUC_UNUSED void *context)
{
    net_background *behind = net_background_new(self);
    net_background_start(behind, two_rounds, NULL);
    net_compute(self, 25);
    g_assert_cmpfloat(net_now(self), ==, 2.5);
    net_background_wait(behind);
    g_assert_cmpfloat(net_now(self), ==, 2.5 + 1 + 2 + 1);
    net_background_start(behind, two_rounds, NULL);
    net_background_free(behind);
}

static void test_background_shares_the_processor(void)
{
    g_auto(cluster_outcome) outcome = memory_run_fixed(&(net_task){2, .body = compute_in_front}, &slow);
    g_assert_cmpfloat(outcome.elapsed_s, ==, 6.5 + 6);
}

/* Of 8 ranks the odd ones, and of those the last and the second: ranks 7 and 3. */
static void talk_in_a_nested_group(net *self, G_GNUC_UNUSED void *context)
{
    net_group odd, pair;
    net *outer = net_group_init(&odd, self, (net_members){4, 1, 2}, 1);
    net *inner = outer ? net_group_init(&pair, outer, (net_members){2, 3, -2}, 2) : NULL;
    g_assert_true(!inner == (self->rank != 3 && self->rank != 7));
    if (!inner)
        return;
    int ranks[2] = {self->rank, self->rank};
    collective_plan plan;
    collective_request request = {.machines = 2, .count = sizeof(int)};
    g_assert_true(collective_plan_init(&plan, &collective_allgather, "ring", &request, NULL));
    g_auto(collective_scratch) scratch = {0};
    collective_run(&plan, inner, ranks, &scratch);
    g_assert_true(ranks[0] == 7 && ranks[1] == 3);
    net_send(inner, 1 - inner->rank, g_bytes_new(NULL, 0), 6);
    for (int i = 0; i < 2; i++) {
        net_event event = net_next(inner, INFINITY);
        g_assert_cmpint(event.peer, ==, 1 - inner->rank);
        g_bytes_unref(event.message);
    }
    g_assert_cmpuint(inner->tally.bytes, ==, sizeof(int) + 6);
}

static void test_groups_nest(void)
{
    g_auto(cluster_outcome) outcome = memory_run_fixed(&(net_task){8, .body = talk_in_a_nested_group}, &slow);
    g_assert_null(outcome.stall);
}

static void disagree_on_channels(net *self, G_GNUC_UNUSED void *context)
{
    step steps[2];
    net_request *requests[] = {start_step(&steps[0], self, 1 + self->rank, 8, 0),
                               self->rank ? NULL : start_step(&steps[1], self, 3, 16, 0)};
    g_assert_cmpint(net_wait_any(self, requests, 2), ==, -1);
}

static void test_a_deadlock_names_the_channels(void)
{
    g_auto(cluster_outcome) outcome = memory_run_fixed(&(net_task){2, .body = disagree_on_channels}, &slow);
    g_assert_cmpstr(
        outcome.stall, ==,
        "rank 0 waits for rank 1 to receive 8 bytes in a collective on channel 1 and for rank 1 to "
        "receive 16 bytes in a collective on channel 3; rank 1 waits for rank 0 to send 8 bytes in a "
        "collective on channel 2");
}

enum { MOST_RINGS = 4 };

/* The ranks are cut into groups of `size`, and each group runs ring allreduces of these sizes, twice over. */
typedef struct {
    int count;
    struct {
        int size, channel;
        uint64_t bytes;
    } each[MOST_RINGS];
    double *ends_s; /* optional: by rank and ring, in the last repeat */
} rings;

static void run_rings(net *self, void *context)
{
    const rings *all = context;
    net_group groups[MOST_RINGS];
    collective_plan plans[MOST_RINGS];
    for (int repeat = 0; repeat < 2; repeat++) {
        net_request *requests[MOST_RINGS];
        for (int i = 0; i < all->count; i++) {
            int size = all->each[i].size;
            net *within = net_group_init(&groups[i], self, (net_members){size, self->rank / size * size},
                                         all->each[i].channel);
            collective_request request = {
                .machines = size, .count = all->each[i].bytes / 8, .reduction = &gradlab_sum_double};
            g_assert_true(collective_plan_init(&plans[i], &collective_allreduce, "ring", &request, NULL));
            requests[i] = collective_start(&plans[i], within, NULL, NULL);
        }
        for (int i = 0; i < all->count; i++) {
            int done = net_wait_any(self, requests, all->count);
            collective_finish(self, g_steal_pointer(&requests[done]));
            if (all->ends_s)
                all->ends_s[self->rank * MOST_RINGS + done] = net_now(self);
        }
    }
}

static void assert_rings_take(rings all, double latencies, double bytes)
{
    g_auto(cluster_outcome) outcome = simulate(&ideal, 1, &(net_task){8, &all, run_rings});
    double expected_s = 2 * (latencies * ideal.latency_s + bytes / ideal.bandwidth_Bps);
    g_assert_cmpfloat_with_epsilon(outcome.elapsed_s / expected_s, 1, 1e-9);
}

static void test_closed_forms(void)
{
    const uint64_t size = 1 << 20;
    /* Two disjoint groups take the time of one. */
    assert_rings_take((rings){1, {{4, 1, size}}}, 6, 6.0 * size / 4);
    /* Two at once share the links, and wait out their latencies together. */
    assert_rings_take((rings){2, {{8, 1, size}, {8, 2, size}}}, 14, 2 * 14.0 * size / 8);
    /* On one channel they take turns. */
    assert_rings_take((rings){2, {{8, 1, size}, {8, 1, size}}}, 2 * 14, 2 * 14.0 * size / 8);
}

static void test_reuse_changes_no_time(void)
{
    enum { RANKS = 8, ENDS = RANKS * MOST_RINGS };
    double *ends_s = simulate_shared(2 * sizeof(double[ENDS]));
    int64_t reused = 0;
    for (int seed = 0; seed < (g_test_thorough() ? 1000 : 40); seed++) {
        random_stream random = random_open(seed, "rings", 0, 0);
        rings all = {1 + (int)random_below(&random, MOST_RINGS)};
        for (int i = 0; i < all.count; i++) {
            all.each[i].size = 2 << random_below(&random, 3);
            all.each[i].channel = (int)random_below(&random, 4);
            all.each[i].bytes = (uint64_t)all.each[i].size << (12 + 4 * random_below(&random, 2));
        }
        platform_settings platform = ideal;
        platform.ranks_per_node = 1 + seed % 2;
        platform.inner_latency_s = 1e-6;
        platform.inner_bandwidth_Bps = 1e9;
        for (int reuse = 0; reuse < 2; reuse++) {
            platform.reuse_rounds = reuse;
            all.ends_s = ends_s + (size_t)reuse * ENDS;
            g_auto(cluster_outcome) outcome = simulate(&platform, 1, &(net_task){RANKS, &all, run_rings});
            g_assert_null(outcome.stall);
            reused += outcome.rounds_reused;
        }
        for (int i = 0; i < ENDS; i++)
            if (i % MOST_RINGS < all.count)
                g_assert_cmpfloat_with_epsilon(ends_s[ENDS + i] / ends_s[i], 1, 1e-9);
    }
    g_assert_cmpint(reused, >, 100);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/requests/payloads-under-random-schedules", test_payloads_under_random_schedules);
    g_test_add_func("/requests/a-halt-ends-them", test_a_halt_ends_requests);
    g_test_add_func("/requests/end-in-their-own-time", test_requests_end_in_their_own_time);
    g_test_add_func("/requests/background-shares-the-processor", test_background_shares_the_processor);
    g_test_add_func("/requests/groups-nest", test_groups_nest);
    g_test_add_func("/requests/a-deadlock-names-the-channels", test_a_deadlock_names_the_channels);
    g_test_add_func("/requests/closed-forms", test_closed_forms);
    g_test_add_func("/requests/reuse-changes-no-time", test_reuse_changes_no_time);
    return g_test_run();
}
