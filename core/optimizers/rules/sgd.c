/* Gradient descent: x -= rate g. */
#include "optimizers/rule.h"

KERNEL static void descend(const gradlab_tensor_update *update)
{
    GRADLAB_WITH_REAL(update->parameters.kind, {
        real rate = (real)update->rate;
        FOR_EACH_GRADIENT(update, update->weight_decay, x[i] -= rate * g;)
    });
}

void sgd_step(const gradlab_tensor_update *update)
{
    descend(update);
}

const gradlab_optimizer optimizer_sgd = {.about = {"sgd", "step against the gradient"},
                                         .step = sgd_step,
                                         .flops_per_cell = SGD_FLOPS,
                                         .fused = true};
