#include "methods/averaging.h"

const method method_local_sgd = {
    .about = {"local-sgd", "several steps on each shard alone, then an allreduce that averages the models",
              .reads = AVERAGING_OPTIONS " local-steps"},
    .resolve = replica_resolve_local_steps,
    .plan = averaging_plan,
    .run = averaging_run};
