#include "calibration/check.h"
#include "calibration/drawing.h"
#include "calibration/speeds.h"
#include "cli/benchmark_files.h"
#include "lab/idle.h"
#include "lab/store/claims.h"
#include "lab/store/files.h"
#include "lab/store/row_formats.h"

#include <math.h>
#include <string.h>

typedef struct {
    output_settings output;
    benchmark_file_settings files;
    const char *platform, *inside, *figure, *residuals;
    int ranks_per_node, fit_up_to;
    double reduce_rate_Bps;
    bool speeds, simulate_all;
} calibrate_settings;

#define AT(field) offsetof(calibrate_settings, field)

static const option_group calibrate_options = {
    "Calibration",
    (const option[]){
        {"output", OPTION_OUTPUT, AT(platform), .help = "write the fitted platform, for --platform"},
        {"ranks-per-node", OPTION_INT, AT(ranks_per_node), .least = 1,
         .help = "in the tables; by default as the host names in the log say, or else 1"},
        {"fit-up-to", OPTION_INT, AT(fit_up_to), .least = 2,
         .help = "ranks; tables on more are left out of the fit, and only predicted"},
        {"simulate-all", OPTION_SWITCH, AT(simulate_all), .preset = "no",
         .help = "check every size by simulation, even where that takes long"},
        {"inside", OPTION_INPUT, AT(inside), .help = "a ping-pong between two ranks of one node"},
        {"reduce-rate", OPTION_BANDWIDTH, AT(reduce_rate_Bps), .positive = true,
         .help = "at which a rank adds; by default additions are free"},
        {"speeds", OPTION_SWITCH, AT(speeds), .preset = "no",
         .help = "also measure this machine's speed on each workload"},
        {"figure", OPTION_OUTPUT, AT(figure), .help = "draw the fit (.svg, .png or .pdf)"},
        {"residuals", OPTION_OUTPUT, AT(residuals), .help = "draw its errors"},
        {0}}};

static bool check_files(const invocation *call, GError **error)
{
    const calibrate_settings *settings = call->settings;
    g_autoptr(claims) files = claims_new();
    for (const char *const *source = call->operands; *source; source++)
        if (!claims_read(files, *source, error))
            return false;
    return claims_read(files, settings->inside, error) &&
           claims_write(files, settings->platform, "output", error) &&
           claims_write(files, settings->figure, "figure", error) &&
           claims_write(files, settings->residuals, "residuals", error);
}

static void note_idle_options(invocation *call, const GPtrArray *benchmarks)
{
    const calibrate_settings *settings = call->settings;
    bool reduces = false;
    for (guint i = 0; i < benchmarks->len; i++) {
        const benchmark *each = benchmarks->pdata[i];
        reduces |= each->op && each->op->reduces;
    }
    if (settings->reduce_rate_Bps > 0 && !reduces)
        idle_note(call->lab, NULL, "reduce-rate", "no table is of a collective that adds");
}

static evidence *gather_evidence(invocation *call, GPtrArray *benchmarks, GPtrArray *inside, GError **error)
{
    const calibrate_settings *settings = call->settings;
    if (!benchmark_files_read(call, &settings->files, benchmarks, error))
        return NULL;
    note_idle_options(call, benchmarks);
    if (settings->inside && !benchmark_file_read(call, settings->inside, inside, error))
        return NULL;
    const benchmark *inner = inside->len ? inside->pdata[0] : NULL;
    if (inner && inner->kind != BENCHMARK_PING_PONG) {
        fail_input(error, "%s: --inside takes a ping-pong", settings->inside);
        return NULL;
    }
    evidence_settings asked = {MAX(settings->ranks_per_node, 0), MAX(settings->fit_up_to, 0),
                               fmax(settings->reduce_rate_Bps, 0)};
    return evidence_new(benchmarks, inner, asked, error);
}

static bool write_platform(invocation *call, json_t *platform, GError **error)
{
    const calibrate_settings *settings = call->settings;
    g_autofree char *sources = g_strjoinv(", ", (char **)call->operands);
    json_object_set_new(platform, "source", value_of_text(sources));
    if (settings->speeds &&
        json_object_set_new(platform, "speeds_flops", speeds_measure(call->lab, error)) != 0)
        return false;
    g_autofree char *dump = value_dump(platform, JSON_INDENT(2));
    g_autofree char *text = g_strconcat(dump, "\n", NULL);
    return files_write(settings->platform, text, strlen(text), error);
}

static bool run(invocation *call, GError **error)
{
    const calibrate_settings *settings = call->settings;
    if (!call->lab->cluster->simulated)
        return fail_input(
            error, "calibrate simulates, so run it with gradlab; gradlab-mpi measures with 'ping-pong'");
    if (settings->speeds && !settings->platform)
        return fail_input(error, "--speeds are for a platform file; give --output");
    g_autoptr(GPtrArray) benchmarks = benchmarks_new(), inside = benchmarks_new();
    g_autoptr(evidence) given =
        check_files(call, error) ? gather_evidence(call, benchmarks, inside, error) : NULL;
    if (!given)
        return false;
    const char *doubt = evidence_doubt(given);
    if (doubt && settings->platform)
        return fail_input(error, "cannot make a platform: %s", doubt);
    if (doubt)
        lab_tell(call->lab, "these times are fitted, but give no platform: %s", doubt);
    for (guint i = 0; i < given->notes->len; i++)
        lab_tell(call->lab, "%s", (const char *)given->notes->pdata[i]);

    g_auto(calibration) made = {0};
    if (!calibrate(&made, call->lab, given, settings->simulate_all, error) ||
        (settings->platform && !write_platform(call, made.platform, error)))
        return false;
    rows_print(settings->output.format, made.rows,
               (const char *const[]){"benchmark", "machines", "size_bytes", "algorithm", "measured_s",
                                     "simulated_s", "relative_error", "held_out_error", NULL});
    return (!settings->figure || calibration_draw(made.rows, false, settings->figure, error)) &&
           (!settings->residuals || calibration_draw(made.rows, true, settings->residuals, error));
}

const command calibrate_command = {
    .about = {"calibrate", "fit a network to benchmark output"},
    .operands = "FILE...",
    .examples =
        (const char *const[]){
            "gradlab calibrate osu_latency.txt --output cluster.json --figure fit.png",
            "gradlab calibrate nccl_1_node.txt nccl_2_nodes.txt nccl_4_nodes.txt --output cluster.json",
            "gradlab calibrate osu_latency.txt osu_allreduce.txt --machines 64 --ranks-per-node 32", NULL},
    .sections = (const option_section[]){{&calibrate_options, 0},
                                         {&benchmark_file_options, AT(files)},
                                         {&output_options, AT(output)},
                                         {0}},
    .settings_size = sizeof(calibrate_settings),
    .run = run,
};
