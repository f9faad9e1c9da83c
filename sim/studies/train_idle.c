/* Which of `gradlab train`'s options a run does not read. tests/lab/idle_test.c compares these claims with
 * what the options do. */
#include "studies/train_idle.h"

#include "studies/platform_idle.h"
#include "studies/train.h"
#include "training/method.h"
#include "training/workload.h"

static bool is_of_servers(const char *name)
{
    return option_group_has(&server_options, name) || option_group_has(&table_options, name) ||
           words_include("clocks-per-pass quantum", name);
}

bool train_method_ignores(const method *chosen, const char *name)
{
    return family_ignores(&methods, &chosen->about, name) || (is_of_servers(name) && !chosen->uses_servers);
}

static bool is_timing(const training_settings *core)
{
    return member_reads(&core->workload->about, "step-time");
}

static const char *why_data_ignores(const train_settings *settings, const char *name)
{
    const training_settings *core = &settings->training;
    if (words_include("partition skew", name) && settings->data->files > 1)
        return "each --data file is one worker's, so nothing is dealt";
    if (g_str_equal(name, "header") && settings->data->is_headless)
        return "the data are not a table";
    if (g_str_equal(name, "skew") && !g_str_equal(core->partition->about.name, "skewed"))
        return "only --partition skewed reads it";
    return NULL;
}

static const char *why_exchange_ignores(const training_settings *core, const char *name)
{
    const gradlab_codec *kind = compression_codec(&core->compression);
    if (family_ignores(&codecs, &kind->about, name))
        return "this --compress does not read it";
    if (g_str_equal(name, "backward-share") && core->buckets == 1)
        return "nothing overlaps without --buckets";
    if (g_str_equal(name, "allreduce") && core->allreduce && !kind->summation &&
        !family_find(collective_allgather.algorithms, core->allreduce->name, NULL))
        return "this --compress cannot be summed on the way, so an allgather runs, which has no such "
               "algorithm";
    if (words_include("allreduce graph", name) && core->workers == 1)
        return "a lone worker exchanges nothing";
    return NULL;
}

static const char *why_servers_ignore(const train_settings *settings, const char *name)
{
    const training_settings *core = &settings->training;
    ps_config servers = core->servers;
    servers.workers = core->workers;
    if (g_str_equal(name, "quantum") && ps_is_undisturbed(&servers))
        return "nothing reaches a synchronous worker before its clock ends";
    return server_why_idle(&settings->servers, core->workers, name);
}

static const char *why_stopping_ignores(const train_settings *settings, const char *name)
{
    if (!g_str_equal(name, "checkpoint-every"))
        return NULL;
    if (!settings->checkpoint)
        return "nothing is stored without --checkpoint";
    return training_is_synchronous(&settings->training) ? "a synchronous run can be stored after any pass"
                                                        : NULL;
}

const char *train_why_idle(const trial *run, const char *name)
{
    const train_settings *settings = run->settings;
    const training_settings *core = &settings->training;
    if (train_method_ignores(core->method, name))
        return is_of_servers(name) ? "only --method ps reads it" : "this --method does not read it";
    if (is_timing(core) && words_include("step batch tolerance evaluate-every partition skew", name))
        return "timing has no data, and learns nothing";
    if (is_of_servers(name))
        return why_servers_ignore(settings, name);
    const char *reason = why_data_ignores(settings, name);
    reason = reason ? reason : why_exchange_ignores(core, name);
    reason = reason ? reason : why_stopping_ignores(settings, name);
    platform_use use = {training_ranks(core), .computes = true, .draws = !is_timing(core),
                        .chooses_collectives = member_reads(&core->method->about, "allreduce"),
                        .consults = core->method->uses_servers ? "latency speed" : NULL};
    return reason ? reason : platform_why_idle(run, &settings->platform, use, name);
}
