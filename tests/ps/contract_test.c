/* Run with `-m thorough` for 10,000 schedules. */
#include "ps/protocol/messages.h"
#include "support/contract.h"
#include "support/memory_cluster.h"

static void holds_in_seeded_schedules(void)
{
    for (int seed = 0; seed < (g_test_thorough() ? 10000 : 1000); seed++) {
        g_autoptr(contract) check = contract_new(seed, 0);
        net_task task = contract_task(check);
        g_auto(cluster_outcome) outcome = memory_run_random(&task, seed);
        if (check->breaches || outcome.stall || check->finished_workers != check->config.workers)
            g_error("seed %d: breaches %u, stall: %s", seed, check->breaches,
                    outcome.stall ? outcome.stall : "none");
    }
}

/* The saboteur stands between the ranks and the transport. */
static struct {
    net_ops honest, ops;
    void (*body)(net *self, void *context);
    void (*tamper)(net *self, int peer, ps_header *header, GBytes *message);
} saboteur;

static void send_tampered(net *self, int peer, GBytes *message, uint64_t size_bytes)
{
    GBytes *copy = g_bytes_new(g_bytes_get_data(message, NULL), g_bytes_get_size(message));
    g_bytes_unref(message);
    saboteur.tamper(self, peer, (ps_header *)g_bytes_get_data(copy, NULL), copy);
    saboteur.honest.send(self, peer, copy, size_bytes);
}

static void run_sabotaged(net *self, void *context)
{
    saboteur.ops = saboteur.honest = *self->ops;
    saboteur.ops.send = send_tampered;
    self->ops = &saboteur.ops;
    saboteur.body(self, context);
}

static unsigned breaches_with(void (*tamper)(net *self, int peer, ps_header *header, GBytes *message))
{
    unsigned breaches = 0;
    for (int seed = 0; seed < 100; seed++) {
        g_autoptr(contract) check = contract_new(seed, 0);
        net_task task = contract_task(check);
        saboteur.body = task.body;
        saboteur.tamper = tamper;
        task.body = run_sabotaged;
        g_auto(cluster_outcome) outcome = memory_run_random(&task, seed);
        breaches |= check->breaches;
    }
    return breaches;
}

static void repeat_updates(net *self, int peer, ps_header *header, GBytes *message)
{
    if (header->kind == PS_UPDATE)
        saboteur.honest.send(self, peer, g_bytes_ref(message), g_bytes_get_size(message));
}

static void claim_another_batch(G_GNUC_UNUSED net *self, G_GNUC_UNUSED int peer, ps_header *header,
                                G_GNUC_UNUSED GBytes *message)
{
    header->batch += header->kind == PS_REPLY || header->kind == PS_EARLY || header->kind == PS_ANNOUNCE;
}

static void sees_updates_applied_twice(void)
{
    g_assert_true(breaches_with(repeat_updates) & BREACH_EXACTLY_ONCE);
}

static void sees_own_writes_go_missing(void)
{
    g_assert_true(breaches_with(claim_another_batch) & BREACH_OWN_WRITES);
}

static void sees_a_bound_that_is_one_clock_too_lax(void)
{
    unsigned breaches = 0;
    for (int seed = 0; seed < 100; seed++) {
        g_autoptr(contract) check = contract_new(seed, 0);
        check->config.staleness++;
        net_task task = contract_task(check);
        g_auto(cluster_outcome) outcome = memory_run_random(&task, seed);
        breaches |= check->breaches;
    }
    g_assert_cmpuint(breaches, ==, BREACH_STALENESS);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/contract/holds", holds_in_seeded_schedules);
    g_test_add_func("/contract/broken/repeated", sees_updates_applied_twice);
    g_test_add_func("/contract/broken/own-writes", sees_own_writes_go_missing);
    g_test_add_func("/contract/broken/staleness", sees_a_bound_that_is_one_clock_too_lax);
    return g_test_run();
}
