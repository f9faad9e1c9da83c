/* Momentum. Both forms keep a velocity v = m v + g. Polyak's heavy ball (1964) then takes x -= rate v, and
 * Nesterov's, as Sutskever et al. (2013) use it, looks one step further: x -= rate (g + m v). */
#include "optimizers/rule.h"

typedef struct {
    double momentum;
} settings;

static const gradlab_flag flags[] = {MOMENTUM_FLAG(settings, "0.9"), {0}};

KERNEL_PART void follow_velocity(const gradlab_update *update, bool nesterov)
{
    const settings *own = update->settings;
    GRADLAB_WITH_REAL(update->parameters.kind, {
        real *velocity = rule_vector(update, "velocity");
        real rate = (real)update->rate, momentum = (real)own->momentum;
        FOR_EACH_GRADIENT(update, update->weight_decay, {
            real v = velocity[i] = momentum * velocity[i] + g;
            x[i] -= rate * (nesterov ? g + momentum * v : v);
        })
    });
}

KERNEL static void heavy_ball_step(const gradlab_update *update)
{
    follow_velocity(update, false);
}

KERNEL static void nesterov_step(const gradlab_update *update)
{
    follow_velocity(update, true);
}

static double gain(const void *own)
{
    return 1 / (1 - ((const settings *)own)->momentum);
}

const gradlab_optimizer optimizer_momentum = {
    .about = {"momentum", "step along a decaying sum of past gradients", GRADLAB_FLAGS(flags, settings)},
    .step = heavy_ball_step,
    .flops_per_cell = 4,
    .fused = true,
    .gain = gain};

const gradlab_optimizer optimizer_nesterov = {
    .about = {"nesterov", "momentum that looks one step further", GRADLAB_FLAGS(flags, settings)},
    .step = nesterov_step,
    .flops_per_cell = 5,
    .fused = true,
    .gain = gain};
