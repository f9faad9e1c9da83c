/* Platforms through the command line. */
#include "lab/store/shipped.h"
#include "platform/file.h"
#include "support/paths.h"
#include "support/program.h"

#define ONE_TRANSFER "collective reduce --algorithm flat --machines 2 "

static double field_of(const char *field, const char *arguments)
{
    json_auto_t *rows = program_rows("%s", arguments);
    return row_number(json_array_get(rows, 0), field);
}

static void assert_takes(double expected_s, const char *arguments)
{
    g_assert_cmpfloat_with_epsilon(field_of("simulated_s", arguments), expected_s, 1e-9 * expected_s);
}

static void test_named_platforms_fit_any_count(void)
{
    g_auto(GStrv) names = shipped_names("platforms", ".json");
    g_autofree char *list = g_strjoinv(",", names);
    json_auto_t *rows =
        program_rows("collective allreduce --algorithm ring --machines 1,37 --platform %s", list);
    g_assert_cmpuint(json_array_size(rows), ==, 2UL * g_strv_length(names));
    assert_takes(45e-6 + 0.0008, ONE_TRANSFER "--size 1MB --platform 10gbe");
    assert_takes(0.0455 + 0.008, ONE_TRANSFER "--size 1MB --platform geo");
    assert_takes(0.0455 + 0.08, ONE_TRANSFER "--size 1MB --platform geo --wan-bandwidth 100Mbps");
}

static void test_a_file_with_pieces_and_speeds(void)
{
    link_curve curve = {2, {{0, 0.001, 1e6}, {1000, 0.005, 1e7}}};
    json_auto_t *file = json_pack("{si s{ss ss} so s{sf}}", "format", PLATFORM_FILE_FORMAT, "options",
                                  "latency", "1ms", "bandwidth", "10MB/s", "pieces",
                                  platform_file_pieces(&curve), "speeds_flops", "linear", 3e9);
    g_autofree char *path = scratch_path("fitted.xml");
    g_assert_cmpint(json_dump_file(file, path, 0), ==, 0);
    assert_takes(0.001 + 0.000999, ONE_TRANSFER "--size 999 --platform $SCRATCH/fitted.xml");
    assert_takes(0.005 + 0.0001, ONE_TRANSFER "--size 1000 --platform $SCRATCH/fitted.xml");
    assert_takes(0.002 + 0.0001, ONE_TRANSFER "--size 1000 --platform $SCRATCH/fitted.xml --latency 2ms");
#define TRAIN                                                                                                \
    "train linear --data experiments/data/iris.csv --formula 'Sepal.Length ~ Petal.Length' --passes 1 "
    g_assert_cmpfloat(field_of("speed_flops", TRAIN "--platform $SCRATCH/fitted.xml"), ==, 3e9);
    g_assert_cmpfloat(field_of("speed_flops", TRAIN "--platform $SCRATCH/fitted.xml --speed 1Gf"), ==, 1e9);
}

static void test_bad_files_are_refused(void)
{
    const char *const cases[][2] = {
        {"{\"format\": 1,\n\"options\": {", "bad:2"},
        {"{\"format\": 99, \"options\": {}}", "format"},
        {"{\"format\": 1}", "\"options\""},
        {"{\"format\": 1, \"options\": {}, \"peices\": []}", "pieces"},
        {"{\"format\": 1, \"options\": {\"latensy\": \"1ms\"}}", "latency"},
        {"{\"format\": 1, \"options\": {\"bandwidth\": 100}}", "unit"},
        {"{\"format\": 1, \"options\": {\"timeline\": \"a.json\"}}", "unknown platform option"},
        {"{\"format\": 1, \"options\": {}, \"pieces\": [{\"from_bytes\": 0}]}", "piece 1"},
        {"{\"format\": 1, \"options\": {}, \"speeds_flops\": {\"mf\": 0}}", "speed of mf"},
        {"", "neither"},
        {"<platform version='4.1'><zone", "bad:1"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_free(scratch_file("bad", cases[i][0]));
        assert_exits(2, cases[i][1], "gradlab " ONE_TRANSFER "--platform $SCRATCH/bad");
    }
}

static void test_bad_options_are_refused(void)
{
    g_free(scratch_file("own.xml", "<platform/>"));
    assert_exits(2, "leave out --latency",
                 "gradlab " ONE_TRANSFER "--platform $SCRATCH/own.xml --latency 1ms");
    assert_exits(2, "infiniband", "gradlab " ONE_TRANSFER "--platform infinband");
    assert_exits(2, "no such platform file", "gradlab " ONE_TRANSFER "--platform absent.xml");
    assert_exits(2, "write 2x4", "gradlab " ONE_TRANSFER "--stragglers 3");
    assert_exits(2, "must end in", "gradlab " ONE_TRANSFER "--timeline $SCRATCH/lanes.txt");
    assert_exits(0, "--sites has no effect", "gradlab " ONE_TRANSFER "--sites 3");
}

static void test_stored_sample(void)
{
    assert_takes(9e-6 + 1e6 / 12e9,
                 ONE_TRANSFER "--size 1MB --ranks-per-node 1 --platform tests/fuzz/platform/pieces.json");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/platform/named-platforms-fit-any-count", test_named_platforms_fit_any_count);
    g_test_add_func("/platform/a-file-with-pieces-and-speeds", test_a_file_with_pieces_and_speeds);
    g_test_add_func("/platform/bad-files-are-refused", test_bad_files_are_refused);
    g_test_add_func("/platform/bad-options-are-refused", test_bad_options_are_refused);
    g_test_add_func("/platform/stored-sample", test_stored_sample);
    return g_test_run();
}
