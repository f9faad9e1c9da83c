/* Averaging after every step is one step along the average gradient. */
#include "methods/averaging.h"

const method method_gd = {
    .about = {"gd", "gradient descent: every step is a gradient on each shard and an allreduce",
              .reads = AVERAGING_OPTIONS},
    .resolve = replica_resolve_gradients,
    .plan = averaging_plan,
    .run = averaging_run};
