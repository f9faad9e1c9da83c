/* Wrong use of the public API ends a run with the cause, wherever it happens. */
#include "collectives/algorithm.h"
#include "support/paths.h"
#include "support/program.h"

#define FAULTY "--plugin $BUILD/tests/faulty.so "

static void test_calls_of_programs(void)
{
    static const char *const cases[][2] = {
        {"no-table", "gradlab_inc was given no table"},
        {"unknown-table", "gradlab_open found no table named 'absent'"},
        {"dense-call", "gradlab_get_row needs a dense table, and 'cells' is not one"},
        {"no-key", "gradlab_read was given no key"},
        {"no-merge", "gradlab_update was given no merge"},
        {"no-reduction", "gradlab_allreduce was given no reduction"},
        {"unknown-option", "gradlab_number found no numeric option 'case'"},
        {"late-table", "gradlab_declare can be called only in `setup`"},
        {"objective-clocks", "gradlab_clock cannot be called in `objective`"},
        {"objective-writes", "gradlab_inc cannot be called in `objective`"},
        {"objective-reads-key", "gradlab_read cannot be called in `objective`"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_exits(2, cases[i][1], "gradlab program $BUILD/tests/misuser.so --case %s", cases[i][0]);
    assert_exits(2, "run 2 (workers 2) failed: gradlab_open was given no worker",
                 "gradlab program $BUILD/tests/misuser.so --case second-worker --workers 1,2");
}

#define TRAIN                                                                                                \
    "train logistic --data experiments/data/heart_scale --method gd --passes 2 --optimizer mine " FAULTY

static void test_calls_of_members(void)
{
    assert_exits(0, "", "gradlab " TRAIN);
    assert_exits(2, "gradlab: gradlab_remember_like was given no name\n",
                 "FAULT=no-state-name gradlab " TRAIN);
    assert_exits(2, "run 1 (workers 1) and 1 more failed: gradlab_remember_like was given no name",
                 "FAULT=no-state-name gradlab " TRAIN "--workers 1,2");
    assert_exits(2, "gradlab_add_optimizer can be called only in the body of GRADLAB_PLUGIN",
                 "FAULT=late gradlab " TRAIN);
    assert_exits(2, "gradlab_remember_like was given no name",
                 "FAULT=no-state-name gradlab advise logistic --data experiments/data/heart_scale --target "
                 "0.4 --workers 2 --optimizer sgd,mine " FAULTY);
#define DENSE "gradlab train dense --data experiments/data/heart_scale --passes 2 --threads 2 " FAULTY
    assert_exits(0, "", DENSE);
    assert_exits(2, "gradlab: gradlab_add_tensor needs a tensor with a name", "FAULT=in-setup " DENSE);
    assert_exits(2, "gradlab: gradlab_uniform was given no stream\n", "FAULT=on-thread " DENSE);
}

static void test_crashes(void)
{
    assert_exits(1, "faulty.so crashed (Segmentation fault)",
                 "FAULT=segfault gradlab " TRAIN "--plugin $BUILD/plugins/grid.so");
    assert_exits(1, "faulty.so crashed (Aborted)", "FAULT=abort gradlab " TRAIN);
}

static void test_wrong_schedules(void)
{
    static const char *const cases[][2] = {
        {"peer",
         "the broadcast algorithm 'line' has a wrong schedule for 4 machines: in round 0, rank 0 has peer 4"},
        {"block", "moves 1 blocks from block 1, but the blocks are 0 to 0"},
        {"moves", "has 100 moves, and the limit is 8"},
        {"unmatched", "rank 0 sends to rank 1, which has no matching receive"},
        {"combines", "can only GRADLAB_STORE it"},
        {"unlike", "says that round 1 has the same peers and sizes"},
        {"no-rounds", "has 0 rounds for 4 machines"},
        {"no-blocks", "has 0 blocks for 4 machines"},
        {"no-text", "needs a cost with a .text"},
    };
#define LINE "broadcast --algorithm line --machines 4 " FAULTY
    assert_exits(0, "", "gradlab collective " LINE "--payload yes");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_exits(2, cases[i][1], "FAULT=%s gradlab collective " LINE "--payload yes", cases[i][0]);
    assert_exits(2, "has peer 4", "FAULT=peer gradlab explain " LINE);
}

/* The audit would end this process. */
static void test_audit_passes_built_in_schedules(void)
{
    for (const collective_op *const *op = (const void *)collective_ops.members; *op; op++) {
        for (const member *const *each = (*op)->algorithms->members; *each; each++) {
            for (int machines = 2; machines <= 13; machines++) {
                collective_request request = {
                    machines,   machines / 3, 1000, &gradlab_sum_uint8, .ranks_per_node = 1 + machines % 4,
                    .pieces = 5};
                collective_plan plan;
                collective_step step;
                g_assert_true(collective_plan_with(&plan, *op, (const void *)*each, &request, NULL));
                g_assert_false(plan.audited);
                plan.audited = true;
                for (int at = 0; at < machines * plan.rounds; at++)
                    collective_step_of(&plan, at % machines, at / machines, &step);
            }
        }
    }
}

static void test_on_real_machines(void)
{
    g_autofree char *mpi = build_path("gradlab-mpi");
    if (!g_file_test(mpi, G_FILE_TEST_EXISTS)) {
        g_test_skip("built without MPI");
        return;
    }
    assert_exits(2, "gradlab_open was given no worker",
                 MPIRUN " -n 3 gradlab-mpi program $BUILD/tests/misuser.so --case second-worker --workers 2");
    assert_exits(1, "faulty.so crashed", "FAULT=segfault " MPIRUN " -n 2 gradlab-mpi " TRAIN "--workers 2");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_autofree char *built = build_path(".");
    g_setenv("BUILD", built, true);
    g_test_add_func("/misuse/programs", test_calls_of_programs);
    g_test_add_func("/misuse/members", test_calls_of_members);
    g_test_add_func("/misuse/crashes", test_crashes);
    g_test_add_func("/misuse/schedules", test_wrong_schedules);
    g_test_add_func("/misuse/built-in-schedules", test_audit_passes_built_in_schedules);
    g_test_add_func("/misuse/mpi", test_on_real_machines);
    return g_test_run();
}
