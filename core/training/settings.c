/* What follows from a run's settings before it exists: defaults, refusals, and the kind of its steps. */
#include "training/method.h"
#include "training/workload.h"

/* Full batches converge linearly, so they can be run until the model stands still. */
#define FULL_BATCH_SAMPLES 2e9
/* Of an update's squared length: three digits are enough for momentum. */
#define HARMLESS_DISTORTION 1e-6

static void resolve_stopping(training_settings *settings, const dataset *data)
{
    if (!settings->passes)
        settings->passes = training_is_noisy(settings)
                               ? settings->workload->passes
                               : (int64_t)CLAMP(FULL_BATCH_SAMPLES / (double)data->samples, 1e4, 1e6);
    /* Only a known minimum tells a run that is nearly done from one that is stuck. */
    if (isnan(settings->tolerance) && !settings->workload->minimum)
        settings->tolerance = 0;
}

static bool resolve_method(training_settings *settings, const dataset *data, GError **error)
{
    const method *chosen = settings->method;
    const gradlab_codec *codec = settings->compression.codec.member =
        compression_codec(&settings->compression);
    if (member_flag(&codec->about, "keep"))
        memcpy(&settings->compression.codec.settings, &settings->keep, sizeof settings->keep);
    if (member_flag(&codec->about, "bits"))
        memcpy(&settings->compression.codec.settings, &settings->bits, sizeof settings->bits);
    compression_resolve(&settings->compression, FEEDBACK_RESET);
    if (compression_encodes(&settings->compression) && !member_reads(&chosen->about, "compress"))
        return fail_input(error, "%s sends whole models, so it takes no --compress", chosen->about.name);
    if (!member_reads(&chosen->about, "outer-step"))
        settings->outer_step = settings->outer_momentum = NAN;
    if (settings->workload->resolve)
        settings->workload->resolve(settings);
    /* Single samples are too noisy a guide for data that are hard enough to need another basis. */
    if (!settings->batch && settings->clocks_per_pass <= 1 && !chosen->uses_threads &&
        settings->workload->precondition && settings->workload->precondition(settings, data) != data)
        settings->batch = TRAINING_FULL_BATCH;
    return chosen->resolve(settings, data, error);
}

bool training_resolve(training_settings *settings, const dataset *data, GError **error)
{
    const workload *learnt = settings->workload;
    /* Left to itself a run goes to the minimum, which single samples only near. A tolerance of 0 asks for a
     * fixed amount of work instead. */
    if (learnt->minimum && settings->seeks_minimum && !settings->batch && settings->tolerance != 0)
        settings->batch = TRAINING_FULL_BATCH;
    if (!settings->method)
        settings->method = family_find(&methods, learnt->method, NULL);
    if (data->files > 1 && settings->workers && settings->workers != data->files)
        return fail_input(error, "each of the %d --data files is one worker's, so --workers cannot be %d",
                          data->files, settings->workers);
    if (!settings->workers)
        settings->workers = data->files > 1 ? data->files : TRAINING_WORKERS;
    if (isnan(settings->lambda))
        settings->lambda = learnt->lambda_for ? learnt->lambda_for(data) : learnt->lambda;
    if (!resolve_method(settings, data, error))
        return false;
    if (settings->batch > 1 && !learnt->descend)
        return fail_input(
            error, "%s learns a sample at a time, so it takes neither --method gd nor a --batch above 1",
            learnt->about.name);
    resolve_stopping(settings, data);
    if (settings->allreduce && !collective_check_machines((const collective_algorithm *)settings->allreduce,
                                                          settings->workers, error))
        return false;
    if (learnt->check && !learnt->check(settings, data, error))
        return false;
    training_layout layout = learnt->lay_out(settings, data);
    if (!settings->method->uses_servers && (layout.table_count > 1 || layout.tables->kind == GRADLAB_SPARSE))
        return fail_input(error, "%s cannot be averaged; use --method ps", learnt->about.name);
    for (int i = 0; i < layout.table_count; i++)
        if (layout.tables[i].kind == GRADLAB_SPARSE && compression_encodes(&settings->compression))
            return fail_input(error, "the counts of %s must arrive exactly, so it takes no --compress",
                              learnt->about.name);
    /* Now, so that the runs of a sweep, which are forked later, share it. */
    if (learnt->minimum)
        learnt->minimum(settings, data);
    return true;
}

int training_ranks(const training_settings *settings)
{
    if (settings->method->uses_threads)
        return 1;
    ps_config servers = settings->servers;
    servers.workers = settings->workers;
    return settings->method->uses_servers ? ps_ranks(&servers)
                                          : settings->workers + settings->method->coordinated;
}

coding training_coding(const training_settings *settings, const training_layout *layout)
{
    bool doubles = layout->tables->kind == GRADLAB_DOUBLES && !layout->stand_in_cells;
    return (coding){&settings->compression,
                    tensor_vector(NULL, doubles ? GRADLAB_DOUBLES : GRADLAB_FLOATS,
                                  layout->stand_in_cells ? layout->stand_in_cells : layout->cells)};
}

double training_damping(const training_settings *settings)
{
    return settings->step > 0 ? 1 : compression_damping(&settings->compression, settings->workers);
}

static double distortion_of(const training_settings *settings)
{
    return compression_distortion(&settings->compression);
}

bool training_is_noisy(const training_settings *settings)
{
    return settings->batch != TRAINING_FULL_BATCH || settings->method->approximate ||
           distortion_of(settings) > HARMLESS_DISTORTION;
}

bool training_is_synchronous(const training_settings *settings)
{
    return settings->method->uses_servers ? ps_is_synchronous(&settings->servers)
                                          : !settings->method->coordinated;
}

bool training_is_accelerated(const training_settings *settings)
{
    bool summed =
        !settings->method->uses_servers || !settings->servers.rule || !settings->servers.rule->change;
    bool outer = settings->outer_step > 0 && (settings->outer_step != 1 || settings->outer_momentum > 0);
    return settings->step == 0 && !training_is_noisy(settings) && settings->local_steps == 1 &&
           training_is_synchronous(settings) && summed && !outer;
}
