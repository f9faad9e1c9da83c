/* Polyak's heavy ball (1964): v = momentum v + g; x -= rate v. */
#include "optimizers/rule.h"

const gradlab_flag momentum_flags[] = {MOMENTUM_FLAG(momentum_settings, "0.9"), {0}};

KERNEL static void step(const gradlab_tensor_update *update)
{
    const momentum_settings *own = update->settings;
    GRADLAB_WITH_REAL(update->parameters.kind, {
        real *velocity = rule_vector(update, "velocity");
        real rate = (real)update->rate, momentum = (real)own->momentum;
        FOR_EACH_GRADIENT(update, update->weight_decay, {
            real v = velocity[i] = momentum * velocity[i] + g;
            x[i] -= rate * v;
        })
    });
}

double momentum_gain(const void *settings)
{
    return 1 / (1 - ((const momentum_settings *)settings)->momentum);
}

const gradlab_optimizer optimizer_momentum = {.about = {"momentum",
                                                        "step along a decaying sum of past gradients",
                                                        GRADLAB_FLAGS(momentum_flags, momentum_settings)},
                                              .step = step,
                                              .flops_per_cell = 4,
                                              .fused = true,
                                              .gain = momentum_gain};
