/* Adam (Kingma and Ba 2015) keeps running means m of the gradient and v of its square, and takes
 * x -= rate m / (sqrt(v) + epsilon). Both means start at 0, and bias correction divides step t's by
 * 1 - beta^t to make up for that. */
#include "optimizers/rule.h"

const gradlab_flag adam_flags[] = {MOMENTUM_FLAG(adam_settings, "0.9"),
                                   BETA2_FLAG(adam_settings, "0.999"),
                                   EPSILON_FLAG(adam_settings, "1e-8"),
                                   {"bias-correction", GRADLAB_SWITCH,
                                    offsetof(adam_settings, bias_correction),
                                    "make up for Adam's running means starting at zero", .preset = "yes"},
                                   {0}};

KERNEL static void move(const gradlab_tensor_update *update, double added_decay, double shrinkage)
{
    const adam_settings *own = update->settings;
    /* The corrections are folded into the rate and epsilon, which leaves one division per cell. */
    double first = own->bias_correction ? 1 - pow(own->momentum, (double)update->number) : 1;
    double second = own->bias_correction ? sqrt(1 - pow(own->beta2, (double)update->number)) : 1;
    GRADLAB_WITH_REAL(update->parameters.kind, {
        real *mean = rule_vector(update, "mean"), *mean_square = rule_vector(update, "mean_square");
        real rate = (real)(update->rate * second / first), epsilon = (real)(own->epsilon * second);
        real beta1 = (real)own->momentum, rest1 = (real)(1 - own->momentum);
        real beta2 = (real)own->beta2, rest2 = (real)(1 - own->beta2), kept = (real)(1 - shrinkage);
        FOR_EACH_GRADIENT(update, added_decay, {
            real m = mean[i] = beta1 * mean[i] + rest1 * g;
            real v = mean_square[i] = beta2 * mean_square[i] + rest2 * g * g;
            x[i] = kept * x[i] - rate * m / (REAL_SQRT(v) + epsilon);
        })
    });
}

void adam_step(const gradlab_tensor_update *update, bool decoupled)
{
    move(update, decoupled ? 0 : update->weight_decay, decoupled ? update->rate * update->weight_decay : 0);
}

static void step(const gradlab_tensor_update *update)
{
    adam_step(update, false);
}

const gradlab_optimizer optimizer_adam = {
    .about = {"adam", "momentum, divided by the recent size of each parameter's gradient",
              GRADLAB_FLAGS(adam_flags, adam_settings)},
    .step = step,
    .flops_per_cell = ADAM_FLOPS,
    .usual_step = 0.001,
    .fused = true};
