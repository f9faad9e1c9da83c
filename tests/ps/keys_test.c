#include "ps/keys/requests.h"
#include "support/servers.h"

#include <malloc.h>

enum { KEYS = 50, WORKERS = 3 };

static size_t append(void *value, size_t size, const void *delta, size_t delta_size)
{
    memcpy((char *)value + size, delta, delta_size);
    return size + delta_size;
}

static size_t add(void *value, size_t size, const void *delta, G_GNUC_UNUSED size_t delta_size)
{
    *(int *)value += *(const int *)delta;
    return size;
}

static double number_of(const gradlab_pair *pair)
{
    return *(const int *)pair->value;
}

static bool is_odd(const gradlab_pair *pair)
{
    return *(const int *)pair->value % 2;
}

static void run_with(void (*work)(gradlab_worker *worker), int workers)
{
    /* More servers than some tests have keys, and a tree that keys go around. */
    for (int servers = 1; servers <= 7; servers += 3) {
        const ps_config config = {.workers = workers,
                                  .servers = servers,
                                  .colocated = servers == 4,
                                  .fan_in = servers == 7,
                                  .functions = {{append, add}, {is_odd}, {number_of}}};
        g_auto(cluster_outcome) outcome = run_servers((server_test){config, work});
        g_assert_null(outcome.stall);
    }
}

static void use_single_keys(gradlab_worker *worker)
{
    g_assert_null(gradlab_read(worker, "a").value);
    gradlab_write(worker, "a", "", 0);
    g_assert_true(gradlab_contains(worker, "a"));
    gradlab_update(worker, "a", "one", 3, append);
    gradlab_update(worker, "new", "delta", 5, append);
    gradlab_pair pair = gradlab_update_and_read(worker, "a", "+two", 4, append);
    g_assert_cmpmem(pair.value, pair.size, "one+two", 7);
    gradlab_write(worker, "copy", pair.value, pair.size);
    pair = gradlab_read(worker, "new");
    g_assert_cmpmem(pair.value, pair.size, "delta", 5);
    gradlab_remove(worker, "a");
    g_assert_false(gradlab_contains(worker, "a"));
    g_assert_cmpuint(gradlab_read(worker, "copy").size, ==, 7);
}

static void single_keys(void)
{
    run_with(use_single_keys, 1);
}

/* Behind a tree, a clock first has the servers confirm the writes. */
static void read_and_then_clock(gradlab_worker *worker)
{
    static const char value[4096] = "too long for the allocator's cache, which keeps freed bytes";
    gradlab_write(worker, "key", value, sizeof value);
    gradlab_pair pair = gradlab_read(worker, "key");
    gradlab_clock(worker);
    g_assert_cmpmem(pair.value, pair.size, value, sizeof value);
}

static void what_was_read_outlives_a_clock(void)
{
    mallopt(M_PERTURB, 1);
    run_with(read_and_then_clock, WORKERS);
    mallopt(M_PERTURB, 0);
}

/* Every worker adds i to key i. */
static void use_many_keys(gradlab_worker *worker)
{
    char names[KEYS][8];
    const char *backwards[KEYS + 1] = {[KEYS] = "absent"};
    int numbers[KEYS];
    gradlab_pair pairs[KEYS];
    for (int i = 0; i < KEYS; i++) {
        g_snprintf(names[i], sizeof names[i], "k%02d", numbers[i] = i);
        pairs[i] = (gradlab_pair){backwards[KEYS - 1 - i] = names[i], &numbers[i], sizeof(int)};
    }
    gradlab_update_many(worker, pairs, KEYS, add);
    gradlab_barrier(worker);

    gradlab_pairs found = gradlab_read_many(worker, backwards, KEYS + 1);
    for (int i = 0; i < KEYS; i++)
        g_assert_cmpfloat(number_of(&found.pairs[i]), ==, WORKERS * (KEYS - 1 - i));
    g_assert_null(found.pairs[KEYS].value);
    found = gradlab_read_top(worker, 3, number_of);
    g_assert_cmpuint(found.count, ==, 3);
    g_assert_cmpstr(found.pairs[2].key, ==, "k47");
    found = gradlab_read_where(worker, is_odd);
    g_assert_cmpuint(found.count, ==, KEYS / 2);
    for (size_t i = 0; i < found.count; i++)
        g_assert_cmpstr(found.pairs[i].key, ==, names[2 * i + 1]);
    gradlab_barrier(worker);

    gradlab_remove_where(worker, is_odd);
    gradlab_barrier(worker);
    g_assert_cmpuint(gradlab_read_where(worker, NULL).count, ==, KEYS / 2);
}

static void many_keys(void)
{
    run_with(use_many_keys, WORKERS);
}

static void a_new_server_takes_its_share_and_nothing_else_moves(void)
{
    enum { MANY = 20000 };
    for (int servers = 1; servers < 12; servers++) {
        int moved = 0;
        for (int i = 0; i < MANY; i++) {
            g_autofree char *key = g_strdup_printf("key %d", i);
            int after = kv_server_of(key, servers + 1);
            g_assert_true(after == servers || after == kv_server_of(key, servers));
            moved += after == servers;
        }
        g_assert_cmpfloat_with_epsilon((double)moved / MANY, 1.0 / (servers + 1), 0.015);
    }
}

static size_t heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static void read_for_long(gradlab_worker *worker)
{
    gradlab_table *table = gradlab_open(worker, "cell");
    gradlab_write(worker, "key", "value", 5);
    size_t early_bytes = 0;
    for (int i = 0; i < (g_test_thorough() ? 1000000 : 20000); i++) {
        g_assert_cmpfloat(gradlab_get(table, 0, 0), ==, i);
        g_assert_cmpuint(gradlab_read(worker, "key").size, ==, 5);
        gradlab_inc(table, 0, 0, 1);
        gradlab_clock(worker);
        if (i == 1000)
            early_bytes = heap_bytes();
    }
    g_assert_cmpuint(heap_bytes(), <=, early_bytes + 16384);
}

static void memory_is_flat(void)
{
    g_autoptr(ps_model) model = ps_model_new(&(ps_table_spec){"cell", GRADLAB_DOUBLES, 1, 1}, 1);
    g_auto(cluster_outcome) outcome =
        run_servers((server_test){{.workers = 1, .servers = 1, .initial = model}, read_for_long});
    g_assert_null(outcome.stall);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/keys/single", single_keys);
    g_test_add_func("/keys/lifetime", what_was_read_outlives_a_clock);
    g_test_add_func("/keys/many", many_keys);
    g_test_add_func("/keys/consistent-hashing", a_new_server_takes_its_share_and_nothing_else_moves);
    g_test_add_func("/keys/flat-memory", memory_is_flat);
    return g_test_run();
}
