/* `gradlab collective`: times a collective on a cluster, beside its cost formula. */
#include "studies/collective.h"

#include "choice/formula.h"
#include "collectives/algorithm.h"
#include "plugins/registry.h"
#include "studies/platform_idle.h"
#include "studies/platform_options.h"

#include <math.h>

/* Keeps the count of bytes sent within 63 bits. */
#define MOST_BYTES_IN_BUFFERS 0x1p56
/* What SimGrid and the virtual cluster hold for one transfer under way, as measured. */
#define BYTES_A_FLOW 1700.0

collective_request collective_request_of_bytes(int machines, uint64_t size_bytes)
{
    return (collective_request){.machines = machines, .count = size_bytes, .reduction = &gradlab_sum_uint8};
}

bool collective_plan_on(const trial *run, double speed_flops, collective_chooser *chooser,
                        collective_plan *plan, GError **error)
{
    const collective_settings *own = run->settings;
    collective_request request = collective_request_of_bytes(own->machines, own->size_bytes);
    request.root = own->root;
    request.pieces = own->pieces;
    request.ranks_per_node = own->platform.ranks_per_node;
    request.cards_per_node = own->platform.cards_per_node;
    request.flops_per_element = fmax(speed_flops / own->reduce_rate_Bps, 0); /* 0 for NAN */
    request.rates = formula_rates_at(&own->platform, (double)own->size_bytes);
    request.rates.reduce_rate_Bps = fmax(own->reduce_rate_Bps, 0);
    request.chooser = chooser;
    return collective_plan_with(plan, run->subject, own->algorithm, &request, error);
}

/* Simulated ranks share one machine's memory, and each may need as much scratch as buffer. */
static bool check_memory(trial *run, const collective_plan *plan, GError **error)
{
    const collective_settings *own = run->settings;
    double rank_bytes = 2.0 * (double)plan->buffer_bytes;
    if (!run->simulated)
        return trial_needs_memory(run, rank_bytes, "each rank's data", error);
    double pairs = (double)own->machines * own->machines;
    if (plan->algorithm->all_at_once &&
        !trial_needs_memory(run, BYTES_A_FLOW * pairs, "a transfer for every pair of machines", error))
        return false;
    return !own->payload ||
           trial_needs_memory(run, rank_bytes * own->machines,
                              "real data (--payload no takes the same simulated time)", error);
}

static bool prepare(trial *run, GError **error)
{
    collective_settings *own = run->settings;
    collective_plan plan;
    if (!platform_prepare(run, &own->platform, error) ||
        (run->simulated && !platform_check_ranks(&own->platform, own->machines, error)) ||
        !collective_plan_on(run, 0, NULL, &plan, error))
        return false;
    double total_bytes = (double)plan.buffer_bytes * own->machines;
    if (total_bytes > MOST_BYTES_IN_BUFFERS)
        return fail_input(error, "the machines' buffers come to %.3g bytes, and the limit is %.3g",
                          total_bytes, MOST_BYTES_IN_BUFFERS);
    return check_memory(run, &plan, error);
}

/* `chosen` is NULL where any of the operation's algorithms may run. */
static bool may_pipeline(const collective_op *op, const collective_algorithm *chosen)
{
    for (const member *const *each = registry_family(op->algorithms)->members; !chosen && *each; each++)
        if (((const collective_algorithm *)*each)->fill_rounds)
            return true;
    return chosen && chosen->fill_rounds;
}

static const char *why_idle(const trial *run, const char *option_name)
{
    const collective_settings *own = run->settings;
    const collective_op *op = run->subject;
    if (g_str_equal(option_name, "size") && op->carries == COLLECTIVE_NOTHING)
        return "this collective carries no data";
    if (g_str_equal(option_name, "root") && !op->rooted)
        return "this collective has no root";
    if (g_str_equal(option_name, "pieces") && !may_pipeline(op, own->algorithm))
        return "only a pipeline has pieces";
    if (g_str_equal(option_name, "reduce-rate") && !op->reduces)
        return "this collective adds nothing";
    if (g_str_equal(option_name, "speed"))
        return "additions are timed by --reduce-rate alone";
    if (g_str_equal(option_name, "native") && run->simulated)
        return "only gradlab-mpi has MPI's own collectives";
    if (g_str_equal(option_name, "payload") && !run->simulated)
        return "real machines always move real data";
    if (own->machines == 1 && words_include("algorithm size pieces reduce-rate", option_name))
        return "a lone machine sends nothing";
    platform_use use = {own->machines, .computes = op->reduces && own->reduce_rate_Bps > 0,
                        .sends_no_bytes = op->carries == COLLECTIVE_NOTHING,
                        .chooses_collectives = !own->algorithm || own->algorithm->fill_rounds,
                        .consults = "latency bandwidth ranks-per-node cards-per-node"};
    const char *reason = repeats_why_idle(run, option_name);
    return reason ? reason : platform_why_idle(run, &own->platform, use, option_name);
}

static const family *algorithms_of(const void *op)
{
    return registry_family(((const collective_op *)op)->algorithms);
}

static const option options[] = {
    {.name = "algorithm",
     .kind = OPTION_MEMBER,
     .offset = offsetof(collective_settings, algorithm),
     .help = "by default the fastest on this platform, or a calibrated library's choice",
     .family_of = algorithms_of,
     .headed = true},
    {.name = "machines",
     .kind = OPTION_INT,
     .offset = offsetof(collective_settings, machines),
     .preset = "16",
     .help = "all ranks, the root included",
     .least = 1,
     .most = COLLECTIVE_MOST_MACHINES,
     .headed = true},
    {.name = "size",
     .field = "size_bytes",
     .kind = OPTION_SIZE,
     .offset = offsetof(collective_settings, size_bytes),
     .preset = "1MiB",
     .help = "the whole vector, or one rank's block for gather, scatter, allgather and alltoall"},
    {.name = "root",
     .kind = OPTION_INT,
     .offset = offsetof(collective_settings, root),
     .preset = "0",
     .help = "the rank that reduce and gather end at, and broadcast and scatter start from"},
    {.name = "pieces",
     .kind = OPTION_INT,
     .offset = offsetof(collective_settings, pieces),
     .preset = "auto",
     .help = "how many a pipeline cuts the vector into",
     .least = 1,
     .most = COLLECTIVE_MOST_PIECES,
     .specials = {{"auto", 0}}},
    {.name = "reduce-rate",
     .field = "reduce_rate_Bps",
     .kind = OPTION_BANDWIDTH,
     .offset = offsetof(collective_settings, reduce_rate_Bps),
     .help = "how fast a machine adds a received vector to its own; without it additions are free",
     .positive = true},
    {.name = "payload",
     .kind = OPTION_SWITCH,
     .offset = offsetof(collective_settings, payload),
     .preset = "no",
     .help = "move real data and check the result on every rank"},
    {.name = "native",
     .kind = OPTION_SWITCH,
     .offset = offsetof(collective_settings, native),
     .preset = "yes",
     .help = "on real machines, also time MPI's own collective",
     .unlisted = true},
    {0},
};

const study study_collective = {
    .about = {"collective", "time a communication pattern beside its cost formula"},
    .subjects = &collective_ops,
    .subject_field = "op",
    .subject_placeholder = "OP",
    .examples =
        (const char *const[]){
            "gradlab collective reduce --algorithm flat,tree --machines 2..128:x2 --size 1MB",
            "gradlab collective allreduce --algorithm all --size 8..64MiB:x4 --latency 50us --bandwidth "
            "10Gbps --out allreduce",
            "gradlab collective broadcast --machines 13 --root 5 --payload yes", NULL},
    .sections = (const option_section[]){{&(const option_group){"Collective", options}},
                                         {&platform_options, offsetof(collective_settings, platform)},
                                         {&repeat_options, offsetof(collective_settings, repeats)},
                                         {0}},
    .settings_size = sizeof(collective_settings),
    .headline = (const char *const[]){"simulated_s", "extrapolated", "expected_error", "measured_s", "mpi_s",
                                      "model_s", "model_kind", "relative_error", "lower_bound_s", "messages",
                                      "bytes", "model_caveat", NULL},
    .prepare = prepare,
    .execute = collective_execute,
    .why_idle = why_idle,
};
