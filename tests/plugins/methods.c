/* Methods that use the calls of gradlab/method.h in ways that no built-in one does. */
#include <gradlab/plugin.h>

/* Gradient descent that also averages another vector, and ignores it. */
static void average_twice(gradlab_replica *self)
{
    gradlab_tensor gradient = gradlab_gradient(self);
    gradlab_tensor other = gradlab_remember_like(gradlab_this_round(self).state, "other", &gradient);
    for (size_t cell = 0; cell < other.count; cell++)
        gradlab_put(&other, cell, 1000.0 * (double)cell);
    gradlab_average(self, &other);
    gradlab_average(self, &gradient);
    gradlab_take_step(self, &gradient);
}

static void pass_round(gradlab_replica *self)
{
    gradlab_round now = gradlab_this_round(self);
    gradlab_tensor model = gradlab_parameters(self),
                   received = gradlab_remember_like(now.state, "received", &model);
    gradlab_tensor count = gradlab_remember(now.state, "count", GRADLAB_DOUBLES, 1);
    gradlab_local_steps(self);
    gradlab_swap(self, (now.worker + 1) % now.workers, &model, (now.worker + now.workers - 1) % now.workers,
                 &received);
    gradlab_sum(self, &count);
}

GRADLAB_PLUGIN(registry)
{
    static const gradlab_method twice = {{"twice", "averages two vectors", .reads = GRADLAB_EXCHANGE_OPTIONS},
                                         average_twice};
    static const gradlab_method circle = {{"circle", "passes the model on"}, pass_round, .own_models = true};
    gradlab_add_method(registry, &twice);
    gradlab_add_method(registry, &circle);
}
