/* Codecs with state and shapes under the parameter server. */
#include "model/state.h"
#include "options/option.h"
#include "ps/tables/packing.h"
#include "support/alternating.h"
#include "support/servers.h"

#include <math.h>

enum { WORKERS = 4, ROWS = 30, COLUMNS = 40, BIASES = 7, CELLS = ROWS * COLUMNS + BIASES, SIDE = 35 };
enum { BUSY_CLOCKS = 5, CLOCKS = 60 };

static gradlab_state *start_packing(gradlab_worker *worker)
{
    gradlab_state *state = state_new();
    worker->machine->client->packer = ps_packer_new(worker->machine->config, state);
    return state;
}

static double increment(int worker, int clock, size_t cell)
{
    return sin((double)(cell * cell) + worker + 7 * clock);
}

/* After the busy clocks a worker edits without changing anything, which lets its residual drain. */
static void add_known_updates(gradlab_worker *worker)
{
    g_autoptr(gradlab_state) state = start_packing(worker);
    for (int clock = 0; clock < CLOCKS; clock++) {
        double *cells = gradlab_edit_table(worker->tables);
        for (size_t cell = 0; cell < CELLS && clock < BUSY_CLOCKS; cell++)
            cells[cell] += increment(worker->net->rank, clock, cell);
        gradlab_compute(worker, 1e6);
        gradlab_clock(worker);
    }
    gradlab_barrier(worker);
    const double *cells = gradlab_get_table(worker->tables);
    for (size_t cell = 0; cell < CELLS; cell++) {
        double total = 0;
        for (int i = 0; i < WORKERS * BUSY_CLOCKS; i++)
            total += increment(i % WORKERS, i / WORKERS, cell);
        g_assert_cmpfloat_with_epsilon(cells[cell], total, 1e-6);
    }
}

static void every_update_arrives_once(void)
{
    g_autoptr(tensor_list) tensors = tensor_list_new(GRADLAB_DOUBLES);
    gradlab_add_tensor(&tensors->model, (gradlab_tensor){.name = "matrix", 2, {ROWS, COLUMNS}}, 0);
    gradlab_add_tensor(&tensors->model, (gradlab_tensor){.name = "bias", 1, {BIASES}}, 0);
    g_autoptr(ps_model) initial = ps_model_new(&(ps_table_spec){"model", GRADLAB_DOUBLES, SIDE, SIDE}, 1);
    for (int seed = 1; seed <= 48; seed++) {
        bool low_rank = seed % 2;
        ps_config config = {.workers = WORKERS,
                            .servers = 1 + seed % 3,
                            .staleness = seed / 2 % 3,
                            .fan_in = seed % 5 < 2 ? 2 : 0,
                            .push = seed % 7 < 4,
                            .budget_Bps = seed % 8 < 2 ? 1e8 : 0,
                            .quantum_s = 1e-3,
                            .priority = {ps_priorities.members[0]},
                            .compression = {low_rank ? choice_of(family_find(&codecs, "powersgd", NULL), NULL)
                                                     : (member_choice){&codec_alternating},
                                            FEEDBACK_RESET},
                            .tensors = tensors,
                            .initial = initial};
        bool one_parent = config.servers == 1 || config.fan_in;
        g_assert_cmpint(ps_packing_of(&config), ==,
                        !config.budget_Bps && (one_parent || low_rank) ? PS_PACK_BY_TENSOR : PS_PACK_BY_ROW);
        g_auto(cluster_outcome) outcome =
            run_servers((server_test){config, add_known_updates, .schedule = seed});
        g_assert_null(outcome.stall);
    }
}

/* Under classic feedback the residual waits for the row's next update, and the worker does not see it. */
static void add_ones_twice(gradlab_worker *worker)
{
    g_autoptr(gradlab_state) state = start_packing(worker);
    const double expected[2][2] = {{1, 0}, {1, 2}};
    for (int clock = 0; clock < 2; clock++) {
        double *cells = gradlab_edit_table(worker->tables);
        g_assert_cmpfloat(cells[1], ==, 0);
        cells[0]++;
        cells[1]++;
        gradlab_barrier(worker);
        const double *served = gradlab_get_table(worker->tables);
        g_assert_cmpfloat(served[0], ==, expected[clock][0]);
        g_assert_cmpfloat(served[1], ==, expected[clock][1]);
    }
}

static void classic_feedback_stays_out_of_sight(void)
{
    g_autoptr(ps_model) initial = ps_model_new(&(ps_table_spec){"model", GRADLAB_DOUBLES, 1, 2}, 1);
    ps_config config = {.workers = 1,
                        .servers = 1,
                        .compression = {{&codec_alternating}, FEEDBACK_CLASSIC},
                        .initial = initial};
    g_auto(cluster_outcome) outcome = run_servers((server_test){config, add_ones_twice});
    g_assert_null(outcome.stall);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/servers/every-update", every_update_arrives_once);
    g_test_add_func("/servers/classic", classic_feedback_stays_out_of_sight);
    return g_test_run();
}
