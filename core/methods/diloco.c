/* DiLoCo (Douillard et al. 2023) takes the average displacement of local SGD for a gradient, and follows it
 * with Nesterov's momentum. Local steps close at most the whole gap to a quadratic's minimum, so it is stable
 * for an outer step below 2(1 + momentum) / (1 + 2 momentum). */
#include "methods/averaging.h"

static double nesterov(const training_settings *settings, double *move, double *velocity, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        velocity[i] = settings->outer_momentum * velocity[i] + move[i];
        move[i] = settings->outer_step * (move[i] + settings->outer_momentum * velocity[i]);
    }
    return 5.0 * (double)count;
}

static bool resolve(training_settings *settings, const dataset *data, GError **error)
{
    if (!(settings->outer_step > 0))
        settings->outer_step = 0.7;
    /* Momentum repeats a move step / (1 - momentum) times. A cell that is seldom sent is not corrected
     * meanwhile, so there that must stay below 2. */
    compression how = settings->compression;
    if (isnan(settings->outer_momentum))
        settings->outer_momentum =
            compression_codec(&how)->biased && compression_distortion(&how) > 0 ? 0.5 : 0.9;
    return replica_resolve_local_steps(settings, data, error);
}

static void run_rank(const training *run, net *self)
{
    averaging_run_with(run, self, nesterov);
}

const method method_diloco = {.about = {"diloco",
                                        "local SGD whose averages are followed with Nesterov's momentum",
                                        .reads = AVERAGING_OPTIONS " local-steps outer-step outer-momentum"},
                              .resolve = resolve,
                              .plan = averaging_plan,
                              .run = run_rank};
