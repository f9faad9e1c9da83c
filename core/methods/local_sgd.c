#include "methods/averaging.h"
#include "methods/islands.h"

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
              GRADLAB_FLAGS(island_flags, island_settings), .reads = GRADLAB_EXCHANGE_OPTIONS " local-steps"},
    .round = averaging_round,
    .protocol = &(const protocol){.resolve = islands_resolve, ISLANDS_PROTOCOL}};
