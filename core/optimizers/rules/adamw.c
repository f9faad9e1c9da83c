/* AdamW (Loshchilov and Hutter 2019) is Adam with the weight decay kept out of the gradient, so that the
 * running means do not rescale it: x -= rate decay x. */
#include "optimizers/rule.h"

static void step(const gradlab_tensor_update *update)
{
    adam_step(update, true);
}

const gradlab_optimizer optimizer_adamw = {
    .about = {"adamw", "Adam whose weight decay shrinks the parameters directly",
              GRADLAB_FLAGS(adam_flags, adam_settings)},
    .step = step,
    .flops_per_cell = ADAM_FLOPS,
    .usual_step = 0.001,
    .decouples_decay = true,
    .fused = true};
