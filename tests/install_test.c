#include "support/program.h"

#include "support/paths.h"

/* The installation is moved, and its copy of an experiment renamed, to show that it uses nothing else. */
static void test_runs_from_anywhere(void)
{
    g_autofree char *built = build_path(".");
    assert_exits(
        0, "",
        "cmake --install '%s' --prefix $SCRATCH/first && cd $SCRATCH && mv first prefix && "
        "mv prefix/share/gradlab/experiments/{flat-vs-tree,installed}.json && mkdir work && cd work && "
        "../prefix/bin/gradlab run installed --machines 2,4,8 && ls out/installed/figures/*.svg",
        built);
    assert_exits(0, "",
                 "cd $SCRATCH/work; mv ../prefix/share/gradlab/experiments/data/{iris,installed}.csv && "
                 "../prefix/bin/gradlab job sort --data experiments/data/installed.csv");
    assert_exits(0, "",
                 "cd $SCRATCH/prefix; grep -q -F '\\-\\-latency' share/man/man1/gradlab.1 && "
                 "bash -n share/bash-completion/completions/gradlab");
    assert_prints("", "nm -D --defined-only $(find $SCRATCH/prefix -name 'libgradlab*.so') | awk 'NF == 3 && "
                      "$3 !~ /^gradlab_/'");
}

static void test_programs_build_against_it(void)
{
#ifdef __SANITIZE_ADDRESS__
    g_test_skip("a program built without the sanitizer cannot load this library");
#else
    assert_exits(0, "",
                 "cd $SCRATCH/work; cp ../prefix/share/gradlab/experiments/programs/kmeans.c . && "
                 "export PKG_CONFIG_PATH=$(find $SCRATCH/prefix -name pkgconfig) && "
                 "cc kmeans.c $(pkg-config --cflags --libs gradlab) -lm -o kmeans && ./kmeans --help");
    g_free(scratch_file(
        "work/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(mine C)\nfind_package(gradlab 0.1 REQUIRED)\n"
        "add_executable(kmeans kmeans.c)\ntarget_link_libraries(kmeans gradlab::gradlab m)\n"));
    assert_exits(0, "",
                 "cd $SCRATCH/work; cmake -B build -DCMAKE_PREFIX_PATH=$SCRATCH/prefix && cmake --build "
                 "build && build/kmeans --help");
#endif
}

/* As docs/your-method.md says. */
static void test_plugins_build_against_it(void)
{
    assert_exits(
        0, "",
        "cd $SCRATCH/work; cp ../prefix/share/gradlab/experiments/plugins/*.c . && "
        "cc -O2 -shared -fPIC -I ../prefix/include dgc.c -o dgc.so && ../prefix/bin/gradlab train logistic "
        "--data experiments/data/heart_scale --plugin dgc.so --method gd --compress dgc --step 0.03 --passes "
        "3");
}

static void test_older_simgrid_is_refused(void)
{
    g_free(scratch_file("simgrid.pc", "Name: SimGrid\nDescription: an earlier release\nVersion: 3.31\n"));
    assert_exits(1, "needs SimGrid 3.32", "PKG_CONFIG_PATH=$SCRATCH cmake -S . -B $SCRATCH/earlier");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/install/runs-from-anywhere", test_runs_from_anywhere);
    g_test_add_func("/install/programs-build-against-it", test_programs_build_against_it);
    g_test_add_func("/install/plugins-build-against-it", test_plugins_build_against_it);
    g_test_add_func("/install/older-simgrid-is-refused", test_older_simgrid_is_refused);
    return g_test_run();
}
