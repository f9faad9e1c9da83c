#include "data/partition.h"

static partition *deal(const char *name, partition_request request)
{
    return partition_new(family_find(&partitioners, name, NULL), &request);
}

static void test_every_item_once(void)
{
    for (const member *const *each = partitioners.members; *each; each++)
        for (size_t count = 0; count < 20; count++)
            for (int shards = 1; shards < 25; shards++) {
                g_autoptr(partition) dealt =
                    deal((*each)->name, (partition_request){count, shards, 1, NULL, 0.5, 0.1});
                uint32_t seen = 0;
                for (int shard = 0; shard < shards; shard++) {
                    size_t size = dealt->starts[shard + 1] - dealt->starts[shard];
                    g_assert_cmpint(size > 0, ==, (size_t)shard < count);
                    if (!g_str_equal((*each)->name, "dirichlet"))
                        g_assert_cmpuint(size - count / shards, <=, 1);
                    for (size_t i = dealt->starts[shard]; i < dealt->starts[shard + 1]; i++)
                        seen += 1U << dealt->order[i];
                }
                g_assert_cmpuint(seen, ==, (1U << count) - 1);
            }
}

static void test_orders(void)
{
    g_autoptr(partition) turns = deal("round-robin", (partition_request){5, 2}),
                         stretches = deal("contiguous", (partition_request){5, 2});
    const uint32_t in_turn[] = {0, 2, 4, 1, 3}, in_order[] = {0, 1, 2, 3, 4};
    g_assert_cmpmem(turns->order, sizeof in_turn, in_turn, sizeof in_turn);
    g_assert_cmpmem(stretches->order, sizeof in_order, in_order, sizeof in_order);
}

/* With two equal classes and two shards, the second shard's share of the upper class is (1 + strength)/2. */
static void test_skew_follows_strength(void)
{
    enum { COUNT = 10000 };
    static double keys[COUNT];
    for (int item = 0; item < COUNT; item++)
        keys[item] = item % 2;
    for (int quarters = 0; quarters <= 4; quarters++) {
        g_autoptr(partition) dealt = deal("skewed", (partition_request){COUNT, 2, 1, keys, quarters / 4.0});
        double upper = 0;
        for (int i = COUNT / 2; i < COUNT; i++)
            upper += keys[dealt->order[i]];
        g_assert_cmpfloat_with_epsilon(2 * upper / COUNT, (1 + quarters / 4.0) / 2, 0.02);
    }
}

/* The mean over seeds and classes of the sum of the shards' squared shares of a class. Item i is in class
 * i % 10. */
static double mean_squared_shares(partition_request request)
{
    enum { SEEDS = 40, CLASSES = 10 };
    double sum = 0;
    for (request.seed = 0; request.seed < SEEDS; request.seed++) {
        g_autoptr(partition) dealt = deal("dirichlet", request);
        for (int shard = 0; shard < request.shards; shard++) {
            double shares[CLASSES] = {0};
            for (size_t i = dealt->starts[shard]; i < dealt->starts[shard + 1]; i++)
                shares[dealt->order[i] % CLASSES] += CLASSES / (double)request.count;
            for (int class = 0; class < CLASSES; class ++)
                sum += shares[class] * shares[class] / (SEEDS * CLASSES);
        }
    }
    return sum;
}

/* Under Dirichlet(a) over n shards that is (a + 1) / (n a + 1). A quantity is dealt by its deciles. */
static void test_dirichlet_follows_concentration(void)
{
    enum { COUNT = 10000, SHARDS = 8 };
    static double classes[COUNT], quantities[COUNT];
    for (int item = 0; item < COUNT; item++) {
        classes[item] = item % 10;
        quantities[item] = item % 10 + item / (double)COUNT;
    }
    const double concentrations[] = {1e-300, 0.01, 0.1, 1, 100, 1e308};
    for (size_t i = 0; i < G_N_ELEMENTS(concentrations); i++) {
        double a = concentrations[i], expected = (1 + 1 / a) / (SHARDS + 1 / a);
        partition_request request = {COUNT, SHARDS, .keys = i % 2 ? classes : quantities, .concentration = a};
        g_assert_cmpfloat_with_epsilon(mean_squared_shares(request), expected, 0.06 * expected);
    }
}

static void test_dirichlet_with_many_shards(void)
{
    for (size_t count = 60000; count < 200000; count *= 2) {
        g_autoptr(partition) dealt =
            deal("dirichlet", (partition_request){count, 100000, .concentration = 1e-3});
        for (size_t shard = 0; shard < 100000; shard++)
            g_assert_cmpint(dealt->starts[shard + 1] > dealt->starts[shard], ==, shard < count);
        g_assert_cmpuint(dealt->starts[100000], ==, count);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/partition/every-item-once", test_every_item_once);
    g_test_add_func("/partition/orders", test_orders);
    g_test_add_func("/partition/skew-follows-strength", test_skew_follows_strength);
    g_test_add_func("/partition/dirichlet-follows-concentration", test_dirichlet_follows_concentration);
    g_test_add_func("/partition/dirichlet-with-many-shards", test_dirichlet_with_many_shards);
    return g_test_run();
}
