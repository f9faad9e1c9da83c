/* Nesterov's acceleration, restarted whenever it points uphill (O'Donoghue and Candes 2015). The look ahead
 * is a function of the sequence of models alone, so every worker can take it without a word to the others. */
#include "model/state.h"
#include "optimizers/rule.h"

/* Not a KERNEL: the restart hangs on a sign, which should not vary with the width of the CPU's vectors. */
static void look_ahead(const gradlab_tensor_update *update)
{
    bool first = !state_has(update->state, "last_model");
    double *age = state_number(update->state, "age");
    size_t count = update->parameters.count;
    GRADLAB_WITH_REAL(update->parameters.kind, {
        real *model = update->parameters.cells;
        real *last_model = rule_vector(update, "last_model"), *last_probe = rule_vector(update, "last_probe");
        if (first) {
            memcpy(last_model, model, count * sizeof(real));
            memcpy(last_probe, model, count * sizeof(real));
            return;
        }
        double uphill = 0;
        for (size_t i = 0; i < count; i++)
            uphill += (last_probe[i] - model[i]) * (model[i] - last_model[i]);
        *age = uphill > 0 ? 0 : *age + 1;
        real momentum = (real)(*age / (*age + 3));
        for (size_t i = 0; i < count; i++) {
            last_probe[i] = model[i] + momentum * (model[i] - last_model[i]);
            last_model[i] = model[i];
            model[i] = last_probe[i];
        }
    });
}

const gradlab_optimizer optimizer_accelerated = {
    .about = {"accelerated", "Nesterov's accelerated descent with restarts, for exact gradients",
              .stands_apart = true},
    .step = sgd_step,
    .flops_per_cell = 7 + SGD_FLOPS,
    .fused = true,
    .look_ahead = look_ahead};
