/* What a user chooses about a training run. A 0 marked "auto" is resolved by training_resolve. */
#pragma once

#include "collectives/collective.h"
#include "data/header.h"
#include "data/partition.h"
#include "ps/protocol/config.h"

typedef struct workload workload;
typedef struct method method;

enum { TRAINING_FULL_BATCH = INT32_MAX };

typedef struct {
    const workload *workload;
    uint64_t seed;

    const char *const *data; /* ends with NULL */
    const char *test, *formula, *vocabulary;
    header_choice header;
    int standardize; /* auto, or one of the next */
    const partitioner *partition;
    double skew;

    const method *method;
    int workers;             /* auto: one a file, or TRAINING_WORKERS */
    int batch;               /* samples a step on each worker; auto */
    bool seeks_minimum;      /* nothing that the user chose shows an interest in steps on samples */
    int local_steps;         /* auto */
    const member *allreduce; /* NULL for the cheapest */
    compression compression;
    double keep;
    int bits;
    int buckets;           /* of an allreduce; 0 means 1 */
    double backward_share; /* of a step's flops: its end, during which the buckets are finished in turn */
    double outer_step, outer_momentum; /* NAN for auto */
    int graph;
    int backups;       /* negative for auto */
    ps_config servers; /* only the user's choices */
    bool atomics;      /* for threads */
    int clocks_per_pass;
    double quantum; /* the share of a clock between two looks at the network */

    double step; /* 0 for steps that the workload chooses as it goes */
    double lambda;
    int rank; /* of a factorization */
    int topics;
    double alpha, beta;
    uint64_t gradient_bytes;         /* of a workload that is only timed */
    double step_s, step_speed_flops; /* the speed is auto */
    const char *shape, *nodes;       /* of a network, as in "70x1" */
    int candidates;                  /* samples scored for each that is learnt from */

    int64_t passes;         /* auto */
    double target;          /* NAN for none */
    double tolerance;       /* NAN for auto */
    int64_t evaluate_every; /* 0 for points that thin out */
    bool wants_curve;
    bool checkpoints;
    int64_t checkpoint_every; /* passes between the cuts of an asynchronous run */

    /* Of the platform, for pacing and for choosing an allreduce. */
    double speed_flops;
    collective_rates rates;
    int ranks_per_node, cards_per_node;
    collective_chooser *chooser; /* may be NULL */
} training_settings;

enum { STANDARDIZE_AUTO, STANDARDIZE_YES, STANDARDIZE_NO };
enum { GRAPH_EXPONENTIAL, GRAPH_RING };
enum { TRAINING_WORKERS = 4 };
