/* What --plugin takes and refuses, and what it leaves in a results folder. */
#include "codecs/codec.h"
#include "methods/methods.h"
#include "optimizers/optimizer.h"
#include "plugins/descriptors.h"
#include "plugins/registry.h"
#include "ps/tables/priority.h"
#include "support/paths.h"
#include "support/program.h"
#include "workloads/workloads.h"

#define FAULTY "--plugin $BUILD/tests/faulty.so "
#define GRID "$BUILD/plugins/grid.so"

static void test_faulty_descriptors_are_refused(void)
{
    static const char *const cases[][2] = {
        {"no-step", "faulty.so: gradlab_add_optimizer refuses 'mine': it has no .step"},
        {"no-name", "it has no .about.name"},
        {"no-summary", "it needs an .about.summary"},
        {"name", "'a,b': a name is a lower-case letter"},
        {"taken", "'adam': that name is taken by another optimizer"},
        {"settings", "its settings take 257 bytes, and the limit is 256"},
        {"reads", "its .reads name 'nonsense', which is no option"},
        {"presets", "its .presets name 'nonsense', which is no option"},
        {"flag-name", "flag ----dashed: a name is"},
        {"kind", "--my-number: 77 is no kind of flag"},
        {"offset", "at offset 16 of settings of 16 bytes"},
        {"overlap", "--my-count: its field overlaps that of --my-number"},
        {"twice", "--my-number: it is declared twice"},
        {"preset", "--my-count: its .preset: 1.5 is not a whole number"},
        {"words", "a GRADLAB_WORD needs .words"},
        {"own-option", "--latency: gradlab has an option of that name"},
        {"own-field", "--latency-s: gradlab has an option of that name"},
        {"prefixed", "--rule: gradlab has an option of that name"},
        {"result", "'objective' is the name of one of gradlab's results"},
        {"other-family", "already has --keep"},
        {"other-kind", "has it too, so both need the same kind"},
        {"commutes", "gradlab_add_algorithm refuses 'line': it sets .needs_commutativity"},
        {"operation", "unknown collective 'brodcast'; did you mean 'broadcast'?"},
        {"no-data", "gradlab_add_workload refuses 'dense': it would get no --data"},
        {"metric", "'bytes' is the name of one"},
        {"nothing", "adds nothing"},
        {"null", "gradlab_add_codec was given no descriptor"},
        {"no-registry", "gradlab_add_optimizer was given no registry"},
#ifndef __SANITIZE_ADDRESS__ /* which may keep locals elsewhere */
        {"stack", "must be static"},
#endif
    };
    assert_exits(0, "", "gradlab list " FAULTY);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_exits(2, cases[i][1], "FAULT=%s gradlab list " FAULTY, cases[i][0]);
}

static void test_built_in_members_pass_the_checks(void)
{
    const family *const families[] = {&workloads, &methods, &optimizers, &codecs, &ps_priorities};
    descriptor_check *const checks[] = {check_workload, check_method, check_optimizer, check_codec,
                                        check_priority};
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
        g_assert_true(registry_family(families[i]) != families[i]);
        for (size_t at = 0; families[i]->members[at]; at++) {
            const member *each = families[i]->members[at];
            g_autoptr(GError) error = NULL;
            g_assert_true(registry_family(families[i])->members[at] == each);
            if (check_about(each, &error))
                checks[i](each, families[i], &error);
            g_assert_no_error(error);
        }
    }
    g_assert_true(registry_family(&collective_ops) == &collective_ops);
    g_assert_null(registry_family(NULL));
}

static void test_other_files_are_refused(void)
{
    assert_exits(2, "cannot read the plug-in absent.so", "gradlab list --plugin absent.so");
    assert_exits(2, "README.md is not a plug-in", "gradlab list --plugin README.md");
    assert_exits(2, "--plugin needs a value", "gradlab list --plugin");
    assert_exits(2, "did you mean '--plugin'?", "gradlab list --plugins x");
    assert_exits(2, "run it with `gradlab program", "gradlab list --plugin $BUILD/programs/followers.so");
    assert_exits(2, "give it to any command as `--plugin", "gradlab program " GRID);
    assert_exits(
        2, "empty.so is not a plug-in: it has no GRADLAB_PLUGIN",
        "cd $SCRATCH; echo 'int x;' | cc -shared -xc - -o empty.so && gradlab list --plugin empty.so");
    assert_exits(2, "later.so was built for ABI 999.",
                 "cp -r core/include $SCRATCH; cp experiments/plugins/grid.c $SCRATCH; cd $SCRATCH; "
                 "sed -i 's/define GRADLAB_ABI .*/define GRADLAB_ABI 999/' include/gradlab/plugin.h; "
                 "cc -shared -fPIC -Iinclude grid.c -o later.so && gradlab list --plugin later.so");
}

static void test_any_place_in_a_command(void)
{
    assert_exits(0, "", "gradlab --plugin " GRID " list | grep -w grid");
    assert_exits(0, "", "gradlab list --plugin=" GRID " allreduce --plugin " GRID " | grep -w grid");
    assert_exits(0, "", "gradlab program $BUILD/programs/followers.so --plugin " GRID " --help");
}

static void test_cplusplus(void)
{
    g_free(scratch_file("first.cpp",
                        "#include <gradlab/gradlab.h>\n#include <gradlab/plugin.h>\n"
                        "GRADLAB_PLUGIN(registry) {\n"
                        "  static const gradlab_priority first = {{\"first\", \"from C++\"}, 0,\n"
                        "    [](const gradlab_candidate *row) { return -1.0 * row->id; }};\n"
                        "  gradlab_add_priority(registry, &first);\n}\n"));
    assert_exits(0, "",
                 "c++ -Wall -Werror -shared -fPIC -fvisibility=hidden -Icore/include $SCRATCH/first.cpp -o "
                 "$SCRATCH/first.so && gradlab list priority --plugin $SCRATCH/first.so | grep 'from C++'");
}

#define RUN "cd $SCRATCH; gradlab run lab/mine.json --out kept >/dev/null && ls kept/.*/runs"

static void test_is_an_input_of_an_experiment(void)
{
    assert_exits(0, "", "mkdir $SCRATCH/lab && cp " GRID " $SCRATCH/lab");
    g_free(scratch_file("lab/mine.json", "{\"format\": 1, \"plugin\": \"grid.so\", \"command\": \"collective "
                                         "allreduce\", \"axes\": {\"algorithm\": [\"grid\", \"ring\"]}}"));
    g_autofree char *first = program_output(RUN), *again = program_output(RUN);
    g_assert_cmpstr(first, ==, again);
    g_autofree char *rebuilt = program_output("echo >> $SCRATCH/lab/grid.so; " RUN);
    g_assert_cmpstr(first, !=, rebuilt);
    assert_exits(0, "", "cd $SCRATCH; grep -E '\"grid.so\": \"[0-9a-z:]{16,}\"' kept/manifest.json");
    assert_exits(2, "grid.so",
                 "cd $SCRATCH; gradlab collective allreduce --plugin lab/grid.so --timeline lab/grid.so");

    g_free(scratch_file("lab/also.json",
                        "{\"format\": 1, \"command\": \"collective allreduce\", \"settings\": "
                        "{\"plugin\": [\"grid.so\"], \"algorithm\": \"grid\"}}"));
    g_free(scratch_file("lab/plain.json", "{\"format\": 1, \"command\": \"collective allreduce\", "
                                          "\"settings\": {\"algorithm\": \"grid\"}}"));
    assert_exits(2, "--algorithm: unknown allreduce algorithm 'grid'",
                 "cd $SCRATCH; gradlab run lab/also.json lab/mine.json lab/plain.json");
    /* Loading what now has the plug-in's name would fail. */
    assert_exits(0, "",
                 "cd $SCRATCH; echo > lab/grid.so; rm kept/report.html; gradlab report kept && grep grid "
                 "kept/report.html");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_autofree char *built = build_path(".");
    g_setenv("BUILD", built, true);
    g_test_add_func("/loading/faulty-descriptors", test_faulty_descriptors_are_refused);
    g_test_add_func("/loading/built-in-members", test_built_in_members_pass_the_checks);
    g_test_add_func("/loading/other-files", test_other_files_are_refused);
    g_test_add_func("/loading/any-place", test_any_place_in_a_command);
    g_test_add_func("/loading/c++", test_cplusplus);
    g_test_add_func("/loading/experiments", test_is_an_input_of_an_experiment);
    return g_test_run();
}
