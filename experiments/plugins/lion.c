/* An optimizer: Lion (Chen et al. 2023). Every parameter moves by the whole step size, against the sign of a
 * blend of its gradient and a running mean. It remembers half as much as Adam. */
#include <gradlab/plugin.h>

typedef struct {
    double blend, memory;
} settings;

/* Other optimizers have flags of these names too, and each keeps its own default. */
static const gradlab_flag flags[] = {
    {"momentum", GRADLAB_NUMBER, offsetof(settings, blend), "the mean's share of a step", "0.9", .most = 1},
    {"beta2", GRADLAB_NUMBER, offsetof(settings, memory), "how much of the mean lasts", "0.99", .most = 1},
    {0}};

static void step(const gradlab_tensor_update *update)
{
    const settings *own = update->settings;
    gradlab_tensor mean = gradlab_remember_like(update->state, "mean", &update->parameters);
    for (size_t i = 0; i < mean.count; i++) {
        double gradient = gradlab_at(&update->gradient, i), before = gradlab_at(&mean, i);
        double blend = own->blend * before + (1 - own->blend) * gradient;
        double sign = (blend > 0) - (blend < 0);
        gradlab_put(&update->parameters, i, gradlab_at(&update->parameters, i) - update->rate * sign);
        gradlab_put(&mean, i, own->memory * before + (1 - own->memory) * gradient);
    }
}

GRADLAB_PLUGIN(registry)
{
    static const gradlab_optimizer lion = {
        .about = {"lion", "the sign of momentum", GRADLAB_FLAGS(flags, settings)},
        .step = step,
        .flops_per_cell = 9,
        .usual_step = 0.0003,
        .decouples_decay = true};
    gradlab_add_optimizer(registry, &lion);
}
