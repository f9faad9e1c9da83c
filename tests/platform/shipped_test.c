/* The shipped platforms against the figures that they cite, and old files against the times that they gave.
 */
#include "lab/store/shipped.h"
#include "support/program.h"

#include <math.h>

#define ONE_WAY(size) "reduce --machines 2 --size " size
#define ALLREDUCE(machines, size) "allreduce --machines " machines " --size " size
/* osu_bw keeps 64 messages of 4 MiB under way, so it pays the latency about once. */
#define STREAM(rate_Bps) ONE_WAY("256MiB"), 0x1p28 / (rate_Bps)

static const struct {
    const char *platform, *run;
    double cited_s;
} citations[] = {
    {"1gbe", ONE_WAY("8"), 100e-6},
    {"1gbe", STREAM(1e9 / 8)},
    {"10gbe", ONE_WAY("8"), 0.09e-3 / 2},
    {"10gbe", STREAM(10e9 / 8)},
    {"25gbe", ONE_WAY("8"), 1.38e-6},
    {"25gbe", STREAM(3063.09e6)},
    {"100gbe", ONE_WAY("8"), 16.11e-6},
    {"100gbe", STREAM(12037.55e6)},
    {"infiniband", ONE_WAY("8"), 1.02e-6},
    {"infiniband", STREAM(12164.86e6)},
    {"geo", ONE_WAY("8"), 91e-3 / 2},
    {"gpu", ALLREDUCE("16", "2GiB"), 51406e-6},
    {"gpu", ALLREDUCE("16", "8") " --algorithm double-tree", 164.3e-6},
    {"a100", ALLREDUCE("8", "16GiB"), 127997e-6},
    {"a100-40gb", ALLREDUCE("8", "8GiB"), 2 * 7.0 / 8 * 0x1p33 / 228e9},
    {"h100", ALLREDUCE("16", "16GiB"), 66132e-6},
    {"h100", ALLREDUCE("16", "2GiB"), 9074.5e-6},
};

static double simulated_s(const char *run, const char *platform)
{
    g_autoptr(json_t) rows = program_rows("collective %s --platform %s", run, platform);
    return row_number(json_array_get(rows, 0), "simulated_s");
}

static void each_reproduces_what_it_cites(void)
{
    g_auto(GStrv) names = shipped_names("platforms", ".json");
    for (char **name = names; *name; name++) {
        int cited = 0;
        for (size_t i = 0; i < G_N_ELEMENTS(citations); i++) {
            if (!g_str_equal(citations[i].platform, *name))
                continue;
            double error = simulated_s(citations[i].run, *name) / citations[i].cited_s - 1;
            g_test_message("%s, %s: %+.1f%%", *name, citations[i].run, 100 * error);
            g_assert_cmpfloat(fabs(error), <=, 0.05);
            cited++;
        }
        g_assert_cmpint(cited, >, 0);
    }
}

/* The times, and the pieces that the pipelines took, are those of release 0.1.0. */
static void format_1_gives_the_times_that_it_gave(void)
{
    static const struct {
        const char *run;
        double time_s;
    } runs[] = {
        {"allreduce --algorithm ring --machines 22 --size 3MB", 0.001023041529167},
        {"allreduce --algorithm hierarchical --machines 30 --size 100kB", 0.0002148888888889},
        {"allreduce --algorithm two-tree --machines 24 --size 8MB --pieces 17", 0.003033019103815},
        {"allreduce --algorithm doubling --machines 13 --size 64", 6.492444444444e-06},
        {"alltoall --algorithm bruck --machines 21 --size 5kB", 0.0003544444444444},
        {"broadcast --algorithm chain --machines 17 --size 20MB --pieces 53", 0.002945772672222},
        {"allgather --algorithm ring --machines 16 --size 1MB --network tcp", 0.00356047371134},
    };
    g_free(program_output(
        "echo '%s' > $SCRATCH/old.json",
        "{\"format\": 1, \"options\": {\"latency\": \"2us\", \"bandwidth\": \"12GB/s\", \"ranks-per-node\": "
        "4, \"inner-latency\": \"0.4us\", \"inner-bandwidth\": \"40GB/s\", \"topology\": \"fat-tree\", "
        "\"rack-size\": 3}, \"pieces\": [{\"from_bytes\": 0, \"latency_s\": 2e-06, \"bandwidth_Bps\": "
        "3000000000.0}, {\"from_bytes\": 65536, \"latency_s\": 9e-06, \"bandwidth_Bps\": 12000000000.0}], "
        "\"inner_pieces\": [{\"from_bytes\": 0, \"latency_s\": 4e-07, \"bandwidth_Bps\": 9000000000.0}, "
        "{\"from_bytes\": 8192, \"latency_s\": 1e-06, \"bandwidth_Bps\": 40000000000.0}]}"));
    for (size_t i = 0; i < G_N_ELEMENTS(runs); i++)
        g_assert_cmpfloat_with_epsilon(simulated_s(runs[i].run, "$SCRATCH/old.json") / runs[i].time_s, 1,
                                       1e-9);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/shipped/citations", each_reproduces_what_it_cites);
    g_test_add_func("/shipped/format-1", format_1_gives_the_times_that_it_gave);
    return g_test_run();
}
