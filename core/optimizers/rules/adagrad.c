/* AdaGrad (Duchi, Hazan and Singer 2011): s += g^2; x -= rate g / (sqrt(s) + epsilon).
 *
 * A server's gradients are moves that workers have already scaled. There s starts at rate^2, so that the
 * first small moves are taken whole and none is ever enlarged, and no epsilon is needed. */
#include "optimizers/rule.h"

typedef struct {
    double epsilon;
} settings;

static const gradlab_flag flags[] = {EPSILON_FLAG(settings, "1e-10"), {0}};

KERNEL static void step(const gradlab_tensor_update *update)
{
    const settings *own = update->settings;
    GRADLAB_WITH_REAL(update->parameters.kind, {
        real *squares = rule_vector(update, "squares");
        real rate = (real)update->rate;
        real start = update->on_server ? rate * rate : 0;
        real epsilon = update->on_server ? 0 : (real)own->epsilon;
        FOR_EACH_GRADIENT(update, update->weight_decay, {
            squares[i] += g * g;
            x[i] -= rate * g / (REAL_SQRT(start + squares[i]) + epsilon);
        })
    });
}

const gradlab_optimizer optimizer_adagrad = {
    .about = {"adagrad", "shrink each parameter's steps as its squared gradients add up",
              GRADLAB_FLAGS(flags, settings)},
    .step = step,
    .flops_per_cell = 6,
    .usual_step = 0.01,
    .anneals = true,
    .fused = true,
    .one_by_one = true};
