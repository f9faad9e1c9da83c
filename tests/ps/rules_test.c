/* The servers' rules, against their closed forms. */
#include "model/state.h"
#include "options/option.h"
#include "ps/tables/rule_state.h"
#include "support/servers.h"

#include <math.h>

#define REACH 0.5
#define DELTA 0.3
enum { CLOCKS = 5 };

static double seen[CLOCKS];

static void add_every_clock(gradlab_worker *worker)
{
    gradlab_table *table = gradlab_open(worker, "cells");
    for (int clock = 0; clock < CLOCKS; clock++) {
        gradlab_get(table, 1, 1);
        gradlab_inc(table, 1, 1, DELTA);
        gradlab_clock(worker);
        seen[clock] = gradlab_get(table, 1, 1);
        g_assert_cmpfloat(gradlab_get(table, 1, 0), ==, 0);
    }
}

static member_choice rule_named(const char *name)
{
    return choice_of(family_find(&server_rules, name, NULL), NULL);
}

static void run_rule(const char *rule, int workers, bool push)
{
    g_autoptr(ps_model) model = ps_model_new(&(ps_table_spec){"cells", GRADLAB_DOUBLES, 2, 2}, 1);
    const ps_config config = {.workers = workers,
                              .servers = 2,
                              .push = push,
                              .rule = rule_named(rule),
                              .reach = REACH,
                              .initial = model};
    g_auto(cluster_outcome) outcome = run_servers((server_test){config, add_every_clock});
}

/* Where n equal updates, one after another, take a cell. */
static double adagrad_path(double delta, int updates)
{
    double cell = 0;
    for (int n = 1; n <= updates; n++)
        cell += delta / sqrt(1 + n * (delta / REACH) * (delta / REACH));
    return cell;
}

static void adagrad_shrinks_updates_one_by_one(void)
{
    for (int workers = 1; workers <= 8; workers++) {
        run_rule("adagrad", workers, workers % 2);
        for (int clock = 0; clock < CLOCKS; clock++)
            g_assert_cmpfloat_with_epsilon(seen[clock], adagrad_path(DELTA, workers * (clock + 1)), 1e-12);
    }
}

/* McMahan and Streeter's aim: updates made from the same read act as AdaGrad does on their sum. */
static void revision_treats_unseen_updates_as_one(void)
{
    for (int workers = 1; workers <= 8; workers++) {
        run_rule("adarevision", workers, workers % 2);
        for (int clock = 0; clock < CLOCKS; clock++)
            g_assert_cmpfloat_with_epsilon(seen[clock], adagrad_path(workers * DELTA, clock + 1), 1e-12);
    }
}

/* With bias correction, Adam moves by its whole step along a constant gradient, which is the sum of the three
 * workers' updates. After n such steps momentum has a velocity of (1 - 0.9^n) / 0.1 gradients. */
static void any_optimizer_is_a_rule(void)
{
    run_rule("adam", 3, true);
    for (int clock = 0; clock < CLOCKS; clock++)
        g_assert_cmpfloat_with_epsilon(seen[clock], (clock + 1) * REACH * 3 * DELTA / (3 * DELTA + 1e-8),
                                       1e-12);
    run_rule("momentum", 1, false);
    for (int n = 1; n <= CLOCKS; n++)
        g_assert_cmpfloat_with_epsilon(seen[n - 1], REACH * DELTA * (10 * n - 90 * (1 - pow(0.9, n))), 1e-12);
}

enum { MOST_SERVERS = 4, COLUMNS = 3 };

static const ps_table_spec tables[] = {{"doubles", GRADLAB_DOUBLES, 5, COLUMNS},
                                       {"sparse", GRADLAB_SPARSE, 2, 9},
                                       {"floats", GRADLAB_FLOATS, 7, COLUMNS}};

/* Gives every dense row of the whole model a few updates, through that many servers. */
static void update_rows(const member_choice *rule, ps_model *model, const GPtrArray *states)
{
    uint32_t servers = states->len;
    for (uint32_t shard = 0; shard < servers; shard++) {
        g_autoptr(ps_model) rows = ps_model_copy(model, shard, servers);
        ps_optimizer *optimizer = ps_optimizer_new(rule, REACH, rows, 2);
        ps_optimizer_remember_in(optimizer, states->pdata[shard]);
        for (uint32_t id = shard; id < model->rows; id += servers) {
            double room[COLUMNS];
            gradlab_tensor deltas = tensor_vector(room, ps_model_table_of(model, id)->spec.kind, COLUMNS);
            if (deltas.kind == GRADLAB_SPARSE)
                continue;
            ps_optimizer_sent(optimizer, 0, id);
            ps_optimizer_sent(optimizer, 1, id);
            for (uint32_t turn = 0; turn <= id % 3; turn++) {
                for (uint32_t column = 0; column < COLUMNS; column++)
                    gradlab_put(&deltas, column, sin(id + 7 * turn + 11 * column));
                ps_optimizer_apply(optimizer, (int)turn % 2, id, (ps_cells){room, COLUMNS});
            }
            ps_row_assign(ps_model_row(model, id), ps_row_cells(ps_model_row(rows, id)));
        }
        ps_optimizer_free(optimizer);
    }
}

/* With 0 first servers, one goes on with its state as it is. */
static GBytes *model_after_two_runs(const member_choice *rule, uint32_t first_servers, uint32_t servers)
{
    g_autoptr(ps_model) model = ps_model_new(tables, G_N_ELEMENTS(tables));
    g_autoptr(GPtrArray) first = ps_rule_states_new(MAX(first_servers, 1));
    update_rows(rule, model, first);
    g_autoptr(GPtrArray) second =
        first_servers ? ps_rule_state_reshard(model, first, servers) : g_ptr_array_ref(first);
    update_rows(rule, model, second);
    g_auto(wire_writer) cells = {0};
    ps_model_put_block(&cells, model);
    return g_bytes_new(cells.data, cells.size);
}

static void state_follows_its_rows_to_other_servers(void)
{
    for (const char *const *name = (const char *[]){"adam", "adarevision", NULL}; *name; name++) {
        member_choice rule = rule_named(*name);
        g_autoptr(GBytes) unmoved = model_after_two_runs(&rule, 0, 1);
        for (uint32_t before = 1; before <= MOST_SERVERS; before++)
            for (uint32_t after = 1; after <= MOST_SERVERS; after++) {
                g_autoptr(GBytes) moved = model_after_two_runs(&rule, before, after);
                g_assert_true(g_bytes_equal(moved, unmoved));
            }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/rules/adagrad", adagrad_shrinks_updates_one_by_one);
    g_test_add_func("/rules/adarevision", revision_treats_unseen_updates_as_one);
    g_test_add_func("/rules/optimizers", any_optimizer_is_a_rule);
    g_test_add_func("/rules/reshard", state_follows_its_rows_to_other_servers);
    return g_test_run();
}
