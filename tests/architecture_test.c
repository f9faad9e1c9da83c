/* The rules of docs/architecture.md that a program can check. */
#include "support/paths.h"
#include "support/program.h"

/* Data that can be written: .data.rel.ro holds constants with pointers. Sanitizers add symbols of their own.
 */
#define MUTABLE_GLOBALS                                                                                      \
    "nm -A -f sysv %s | awk -F'|' '$7 ~ /^(\\.t?(data|bss)|\\*COM)/ && $7 !~ /rel\\.ro/ && $1 !~ "           \
    "/asan|gcov/ "                                                                                           \
    "{sub(/ +$/, \"\", $1); sub(/.*\\//, \"\", $1); print $1}'"

static void test_includes_point_one_way(void)
{
    assert_prints("", ".ci/check-includes 2>&1");
}

static void test_wrong_includes_are_found(void)
{
    static const char *const cases[][3] = {
        {"core/workloads/glm", "\"optimizers/a.h\"", "core/workloads may not include optimizers/a.h"},
        {"core/workloads", "\"codecs/a.h\"", "may not include"},
        {"core/workloads", "\"methods/a.h\"", "may not include"},
        {"core/optimizers", "\"codecs/a.h\"", "may not include"},
        {"core/optimizers", "\"workloads/a.h\"", "may not include"},
        {"core/codecs", "\"optimizers/a.h\"", "may not include"},
        {"core/codecs", "\"methods/a.h\"", "may not include"},
        {"core/methods", "<workloads/a.h>", "may not include"},
        {"core/methods", "\"../workloads/a.h\"", "by its path"},
        {"core/ps/keys", "\"ps/a.h\"", "may not include"},
        {"core/program", "\"lab/a.h\"", "may not include"},
        {"core/net", "<simgrid/host.h>", "only sim/simgrid"},
        {"core/net", "<mpi.h>", "only sim/mpi"},
        {"sim/virtual", "\"report/a.h\"", "may not include"},
        {"sim/report", "\"lab/a.h\"", "may not include"},
        {"core/new", "<math.h>", "needs a place"},
    };
    assert_prints("", "for f in core/{workloads,optimizers,codecs,methods,ps} sim/{lab,report}; do mkdir -p "
                      "$SCRATCH/$f && touch $SCRATCH/$f/a.h; done; echo '#include \"codecs/a.h\"' "
                      ">$SCRATCH/core/methods/a.h; .ci/check-includes $SCRATCH 2>&1");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_exits(1, cases[i][2],
                     "f=$SCRATCH/%s; mkdir -p $f; echo '#include %s' >$f/planted.c; trap 'rm $f/planted.c' "
                     "EXIT; .ci/check-includes $SCRATCH",
                     cases[i][0], cases[i][1]);
}

static void test_core_has_no_mutable_globals(void)
{
    g_autofree char *core = build_path("core/libcore.a");
    assert_prints("", "set -o pipefail; " MUTABLE_GLOBALS, core);
    g_free(scratch_file("planted.c",
                        "int zeroed, set = 1; _Thread_local int own; const char *const fixed = \"\";"));
    assert_prints("planted.o:own\nplanted.o:set\nplanted.o:zeroed\n",
                  "cd $SCRATCH; cc -fPIC -c planted.c && " MUTABLE_GLOBALS, "planted.o");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/includes-point-one-way", test_includes_point_one_way);
    g_test_add_func("/wrong-includes-are-found", test_wrong_includes_are_found);
    g_test_add_func("/core-has-no-mutable-globals", test_core_has_no_mutable_globals);
    return g_test_run();
}
