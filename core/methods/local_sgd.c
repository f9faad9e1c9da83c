#include "methods/averaging.h"

void averaging_round(gradlab_replica *self)
{
    gradlab_tensor move = gradlab_local_move(self), parameters = gradlab_parameters(self);
    gradlab_average(self, &move);
    gradlab_add(&parameters, 1, &move);
}

bool averaging_resolve(training_settings *settings, const dataset *data, GError **error)
{
    settings->roles.exact = true;
    compression_resolve(&settings->exchange.how, FEEDBACK_RESET);
    return replicas_resolve(settings, data, error);
}

const gradlab_method method_local_sgd = {
    .about = {"local-sgd", "several steps on each shard alone, then an allreduce that averages the models",
              .reads = GRADLAB_EXCHANGE_OPTIONS " local-steps"},
    .round = averaging_round,
    .protocol = &(const protocol){.resolve = averaging_resolve, AVERAGING_PROTOCOL}};
