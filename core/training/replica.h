/* A rank with the whole model to itself, as in every method without a parameter server. This is what stands
 * behind the calls of gradlab/method.h. */
#pragma once

#include "codecs/exchange.h"
#include "training/protocol.h"

typedef struct gradlab_replica replica;

struct gradlab_replica {
    const training *run;
    net *net;
    gradlab_state *state; /* the rank's whole tree */
    ps_model *model;
    gradlab_tensor parameters;
    gradlab_worker *worker;
    learner *student; /* NULL on a coordinator */

    int64_t rounds;                     /* done */
    bool fresh;                         /* the method has no state yet */
    int64_t first_step, step, end_step; /* of this round, and its current batch */
    int64_t looked_step;                /* the last for which the optimizer has looked ahead */
    double unpaid_flops;   /* paid with the next exchange, so that its buckets can overlap them */
    double backward_flops; /* the last of those */
    double weight;         /* of this worker in the next average */
    int64_t averages;      /* in this round */

    exchange *network;          /* NULL until the first average */
    GHashTable *other_networks; /* by the name of a vector that the method also averages; or NULL */
    void *spares[2];            /* each NULL, or room for the model */
    collective_scratch scratch;
    void *own; /* for a protocol with a `run` of its own */
};

/* Starts from the run's first model, and the rank's stored state. */
replica *replica_new(const training *run, net *self);
void replica_free(replica *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(replica, replica_free)

/* Calls `round` for each stretch of local steps until the run ends, and reports each point. */
void replica_run(replica *self, void (*round)(replica *self));

/* Lets the time of what has been charged pass. */
void replica_pay(replica *self);
/* Pays, and then makes these sends and receives all at once. */
void replica_transfer(replica *self, const net_transfer *transfers, int count);
/* Pays, and replaces `update` by the sum of each rank's times its weight. `index` is as for exchange_sum. */
void replica_sum(replica *self, exchange *through, uint64_t index, double weight,
                 const gradlab_tensor *update);
/* Returns that sum of the current batch's gradients. Real machines send each bucket once it is computed. */
gradlab_tensor replica_sum_gradients(replica *self, exchange *through, uint64_t index, double weight);
/* The same for gradlab_gradient followed by gradlab_average. */
gradlab_tensor replica_average_gradient(replica *self);
/* One of two vectors of the model's size, which the calls of gradlab/method.h also use. */
gradlab_tensor replica_spare(replica *self, int which);

/* The members of protocol_replicas, for protocols that differ from it in some. */
bool replicas_resolve(training_settings *settings, const dataset *data, GError **error);
void replicas_plan(training *run);
void replicas_run(const training *run, net *self);
/* The textbook time of one exchange. */
double replicas_exchange_s(const exchange_plan *exchanged, const collective_rates *rates);
/* The `round_s` of a method that calls gradlab_average once a round. */
double replicas_average_s(const training *run, const collective_rates *rates, const char **caveat);
