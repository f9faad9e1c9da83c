/* The virtual cluster's rules, on the fabric in memory. Times are worked out by hand for L = 1 s, B = 100 B/s
 * and 10 flop/s. */
#include "support/memory_cluster.h"
#include "support/script.h"

#include <math.h>

static const platform_settings slow = {.latency_s = 1, .bandwidth_Bps = 100, .speed_flops = 10};

static void run_round(net *self, const net_transfer *transfers, int count)
{
    net_run_rounds(self, net_single_round_init(&(net_single_round){0}, (net_round){transfers, count}));
}

static void send_number(net *self, int peer, int number, uint64_t size_bytes)
{
    net_send(self, peer, g_bytes_new(&number, sizeof number), size_bytes);
}

static void late_receiver(net *self, G_GNUC_UNUSED void *context)
{
    if (self->rank == 1)
        net_compute(self, 50);
    run_round(self, &(net_transfer){1 - self->rank, self->rank == 0, 200}, 1);
    g_assert_cmpfloat(net_now(self), ==, 8);
    g_assert_cmpfloat(self->tally.communicate_s, ==, 3);
    g_assert_cmpfloat(self->rank ? self->tally.compute_s : self->tally.wait_s, ==, 5);
    g_assert_cmpuint(self->tally.bytes, ==, self->rank ? 0 : 200);
}

static void test_a_transfer_waits_for_both_sides(void)
{
    g_auto(cluster_outcome) outcome = memory_run_fixed(&(net_task){2, .body = late_receiver}, &slow);
    g_assert_cmpfloat(outcome.elapsed_s, ==, 8);
    g_assert_cmpint(outcome.rounds_simulated, ==, 1);
}

static void overlapping(net *self, G_GNUC_UNUSED void *context)
{
    net_ticket first = net_compute_behind(self, 10);
    net_compute_behind(self, self->rank ? 5 : 35);
    net_compute_behind(self, 5);
    net_await(self, first);
    g_assert_cmpfloat(net_now(self), ==, 1);
    run_round(self, &(net_transfer){1 - self->rank, self->rank == 0, 200}, 1);
    g_assert_cmpfloat(net_now(self), ==, 4);
    net_compute(self, 0);
    g_assert_cmpfloat(self->tally.compute_s, ==, self->rank ? 2 : 5);
    g_assert_cmpfloat(self->tally.communicate_s, ==, self->rank ? 2 : 0);
}

static void test_work_goes_on_behind_a_round(void)
{
    g_auto(cluster_outcome) outcome = memory_run_fixed(&(net_task){2, .body = overlapping}, &slow);
    g_assert_cmpfloat(outcome.elapsed_s, ==, 5);
}

/* Every rank sends `*context` numbers to every other in one round. */
static void exchange(net *self, void *context)
{
    int each = *(int *)context, count = 0, sent[5][4], received[5][4] = {0};
    net_transfer transfers[40];
    net_compute(self, 1e5);
    for (int i = 0; i < each; i++) {
        for (int peer = 0; peer < self->size; peer++) {
            if (peer == self->rank)
                continue;
            sent[peer][i] = 100 * self->rank + 10 * peer + i;
            transfers[count++] = (net_transfer){peer, true, sizeof(int), &sent[peer][i]};
            transfers[count++] = (net_transfer){peer, false, sizeof(int), &received[peer][i]};
        }
    }
    run_round(self, transfers, count);
    for (int peer = 0; peer < self->size; peer++)
        for (int i = 0; i < each && peer != self->rank; i++)
            g_assert_cmpint(received[peer][i], ==, 100 * peer + 10 * self->rank + i);
}

static void test_payloads_meet_in_order(void)
{
    for (int seed = 0; seed < 64; seed++) {
        int each = 1 + seed % 4, ranks = 2 + seed / 4 % 4;
        g_auto(cluster_outcome) outcome = memory_run_random(&(net_task){ranks, &each, exchange}, seed);
        g_assert_null(outcome.stall);
        g_assert_cmpuint(outcome.tallies[0].messages, ==, (uint64_t)each * (ranks - 1));
    }
}

enum { CHATTER_RANKS = 4, CHATTER_MESSAGES = 40 };

static void chatter(net *self, G_GNUC_UNUSED void *context)
{
    for (int i = 0; i < CHATTER_MESSAGES; i++) {
        for (int peer = 0; peer < self->size; peer++)
            send_number(self, peer, i, 10 + i);
        net_compute(self, i % 16 ? 0 : 1e5);
    }
    int received[CHATTER_RANKS] = {0}, sent[CHATTER_RANKS] = {0};
    for (int i = 0; i < 2 * CHATTER_RANKS * CHATTER_MESSAGES; i++) {
        net_event event = net_next(self, INFINITY);
        int number = (event.kind == NET_RECEIVED ? received : sent)[event.peer]++;
        g_assert_cmpuint(event.size_bytes, ==, 10 + number);
        if (event.kind == NET_RECEIVED)
            g_assert_cmpint(*(const int *)g_bytes_get_data(event.message, NULL), ==, number);
        g_bytes_unref(event.message);
    }
    net_tally tally = self->tally;
    g_assert_cmpuint(tally.messages, ==, (uint64_t)CHATTER_RANKS * CHATTER_MESSAGES);
    g_assert_cmpfloat_with_epsilon(tally.compute_s + tally.communicate_s + tally.wait_s, net_now(self),
                                   1e-12);
}

static void test_messages_keep_their_order(void)
{
    for (int seed = 0; seed < 50; seed++) {
        g_auto(cluster_outcome) outcome =
            memory_run_random(&(net_task){CHATTER_RANKS, .body = chatter}, seed);
        g_assert_null(outcome.stall);
    }
}

static void burst(net *self, G_GNUC_UNUSED void *context)
{
    for (int i = 0; i < 1000 && self->rank == 0; i++)
        send_number(self, 1, i, 0);
    for (int i = 0; i < 1000; i++)
        g_bytes_unref(net_next(self, INFINITY).message);
}

static void test_a_burst_pays_one_latency(void)
{
    g_auto(cluster_outcome) outcome = memory_run_fixed(&(net_task){2, .body = burst}, &slow);
    g_assert_null(outcome.stall);
    g_assert_cmpfloat(outcome.elapsed_s, ==, 1);
}

static void deadlines(net *self, G_GNUC_UNUSED void *context)
{
    if (self->rank == 0) {
        send_number(self, 1, 0, 100);
        send_number(self, 1, 0, 400);
        send_number(self, 0, 0, 400);
        return;
    }
    g_assert_cmpint(net_next(self, 1.5).kind, ==, NET_TIMEOUT);
    g_assert_cmpfloat(net_now(self), ==, 1.5);
    net_event event = net_next(self, 4);
    g_assert_cmpfloat(net_now(self), ==, 2);
    g_bytes_unref(event.message);
    g_assert_cmpint(net_next(self, 0).kind, ==, NET_TIMEOUT);
    net_compute(self, 30);
    g_assert_cmpfloat(net_now(self), ==, 5);
    event = net_next(self, 0);
    g_assert_cmpuint(event.size_bytes, ==, 400);
    g_bytes_unref(event.message);
}

static void test_deadlines_and_polls(void)
{
    g_auto(cluster_outcome) outcome = memory_run_fixed(&(net_task){2, .body = deadlines}, &slow);
    g_assert_cmpfloat(outcome.elapsed_s, ==, 5);
}

typedef struct {
    int observed, unwound;
} progress;

static void endless(net *self, void *context)
{
    while (!self->halted) {
        if (self->rank < 2)
            run_round(self, &(net_transfer){1 - self->rank, self->rank == 0, 8}, 1);
        send_number(self, 3, 0, 8);
        net_compute(self, 1e4);
        if (self->rank == 3)
            g_bytes_unref(net_next(self, INFINITY).message);
        net_observe(self, &"odd address"[1], 8);
    }
    g_assert_cmpint(net_next(self, INFINITY).kind, ==, NET_HALTED);
    ((progress *)context)->unwound++;
}

static bool observe_fifty(void *context, G_GNUC_UNUSED int rank, const void *data, size_t size_bytes)
{
    g_assert_cmpuint((uintptr_t)data % _Alignof(max_align_t), ==, 0);
    g_assert_cmpmem(data, size_bytes, "dd addre", 8);
    return ++((progress *)context)->observed < 50;
}

static void test_a_halt_unwinds_every_rank(void)
{
    for (int seed = 0; seed < 50; seed++) {
        progress seen = {0};
        g_auto(cluster_outcome) outcome =
            memory_run_random(&(net_task){4, &seen, endless, .observer = observe_fifty}, seed);
        g_assert_null(outcome.stall);
        g_assert_cmpint(seen.observed, ==, 50);
        g_assert_cmpint(seen.unwound, ==, 4);
    }
}

static void explain(void *waiter, GString *text)
{
    g_string_append(text, waiter);
}

static void stuck(net *self, G_GNUC_UNUSED void *context)
{
    if (self->rank < 2)
        run_round(self, &(net_transfer){1 - self->rank, self->rank == 0, 8 << self->rank}, 1);
    self->explain_wait = explain;
    self->waiter = "clock 3";
    if (self->rank > 2)
        g_assert_cmpint(net_next(self, INFINITY).kind, ==, NET_HALTED);
}

static void test_a_deadlock_names_who_waits(void)
{
    g_auto(cluster_outcome) outcome = memory_run_fixed(&(net_task){1000, .body = stuck}, &slow);
    g_assert_cmpstr(
        outcome.stall, ==,
        "rank 0 waits for rank 1 to receive 8 bytes in a collective; rank 1 waits for rank 0 to send "
        "16 bytes in a collective; ranks 3 to 999 wait for clock 3; 1 of 1000 ended");

    g_autoptr(script) circle = script_new(1000);
    for (int rank = 0; rank < 1000; rank++)
        script_lone_send(circle, rank, (rank + 1) % 1000, 8);
    script_end_round(circle, 1, 0);
    net_task task = script_task(circle, false);
    g_auto(cluster_outcome) circled = memory_run_fixed(&task, &slow);
    g_assert_true(
        g_str_has_suffix(circled.stall, "rank 6 to receive 8 bytes in a collective; 994 more waiting"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/virtual/a-transfer-waits-for-both-sides", test_a_transfer_waits_for_both_sides);
    g_test_add_func("/virtual/work-goes-on-behind-a-round", test_work_goes_on_behind_a_round);
    g_test_add_func("/virtual/payloads-meet-in-order", test_payloads_meet_in_order);
    g_test_add_func("/virtual/messages-keep-their-order", test_messages_keep_their_order);
    g_test_add_func("/virtual/a-burst-pays-one-latency", test_a_burst_pays_one_latency);
    g_test_add_func("/virtual/deadlines-and-polls", test_deadlines_and_polls);
    g_test_add_func("/virtual/a-halt-unwinds-every-rank", test_a_halt_unwinds_every_rank);
    g_test_add_func("/virtual/a-deadlock-names-who-waits", test_a_deadlock_names_who_waits);
    return g_test_run();
}
