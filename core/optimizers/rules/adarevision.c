/* Adaptive revision (McMahan and Streeter 2014): a server's AdaGrad for delayed updates. Updates that were
 * made unseen by each other count as one large update, (a + b)^2 = a^2 + b^2 + 2ab, and those already applied
 * are taken back to the smaller rate. */
#include "optimizers/rule.h"

KERNEL static void step(const gradlab_tensor_update *update)
{
    GRADLAB_WITH_REAL(update->parameters.kind, {
        real *squares = rule_vector(update, "squares"), *most_squares = rule_vector(update, "most_squares");
        const real *missed = update->missed.cells;
        real reach = (real)update->rate;
        FOR_EACH_GRADIENT(update, update->weight_decay, {
            real before = most_squares[i], now = squares[i] += g * (g + 2 * missed[i]);
            real most = most_squares[i] = now > before ? now : before;
            real old_rate = reach / REAL_SQRT(reach * reach + before);
            real rate = reach / REAL_SQRT(reach * reach + most);
            x[i] -= rate * g - (old_rate - rate) * missed[i];
        })
    });
}

const gradlab_optimizer optimizer_adarevision = {
    .about = {"adarevision", "AdaGrad that also corrects for the updates a sender had not seen"},
    .step = step,
    .flops_per_cell = 16,
    .usual_step = 0.01,
    .anneals = true,
    .fused = true,
    .revises = true};
