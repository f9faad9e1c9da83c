/* DiLoCo (Douillard et al. 2023) takes the average move of local SGD for a negative gradient, and follows it
 * with Nesterov's momentum. Local steps close at most the whole gap to a quadratic's minimum, so it is stable
 * for an outer step below 2(1 + momentum) / (1 + 2 momentum). */
#include "methods/islands.h"
#include "options/option.h"

static void run_round(gradlab_replica *self)
{
    gradlab_tensor move = gradlab_local_move(self);
    gradlab_average(self, &move);
    gradlab_outer_step(self, &move);
}

static bool resolve(training_settings *settings, const dataset *data, GError **error)
{
    if (!islands_resolve(settings, data, error))
        return false;
    const gradlab_optimizer *rule = settings->outer.rule.member;
    if (rule->usual_step > 0 || !rule->gain)
        return true;
    const gradlab_optimizer *local = settings->local.rule.member;
    bool is_automatic = settings->local.step == 0 && local->usual_step == 0;
    if (is_automatic && rule->gain(&settings->outer.rule.settings) > 1 && !training_given(settings, "clip"))
        settings->local.clip = training_workload(settings)->clip;
    if (!(settings->outer.step > 0))
        settings->outer.step = 0.7;
    /* Momentum repeats a move step / (1 - momentum) times. A cell that is seldom sent is not corrected
     * meanwhile, so there that must stay below 2. */
    const compression *how = &settings->exchange.how;
    if (!training_given(settings, "outer-momentum") && how->feedback != FEEDBACK_NONE &&
        compression_distortion(how) > 0)
        choice_assign(&settings->outer.rule, "momentum=0.5");
    return true;
}

const gradlab_method method_diloco = {
    .about = {"diloco", "local SGD whose averages are followed with Nesterov's momentum",
              GRADLAB_FLAGS(island_flags, island_settings),
              .reads = GRADLAB_EXCHANGE_OPTIONS " local-steps outer-optimizer outer-step",
              .presets = "outer-optimizer=nesterov"},
    .round = run_round,
    .protocol = &(const protocol){.resolve = resolve, ISLANDS_PROTOCOL}};
