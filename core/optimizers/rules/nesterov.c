/* Nesterov's momentum as Sutskever et al. (2013) use it: v = momentum v + g; x -= rate (g + momentum v). */
#include "optimizers/rule.h"

KERNEL static void step(const gradlab_tensor_update *update)
{
    const momentum_settings *own = update->settings;
    GRADLAB_WITH_REAL(update->parameters.kind, {
        real *velocity = rule_vector(update, "velocity");
        real rate = (real)update->rate, momentum = (real)own->momentum;
        FOR_EACH_GRADIENT(update, update->weight_decay, {
            real v = velocity[i] = momentum * velocity[i] + g;
            x[i] -= rate * (g + momentum * v);
        })
    });
}

const gradlab_optimizer optimizer_nesterov = {.about = {"nesterov", "momentum that looks one step further",
                                                        GRADLAB_FLAGS(momentum_flags, momentum_settings)},
                                              .step = step,
                                              .flops_per_cell = 5,
                                              .fused = true,
                                              .gain = momentum_gain};
