/* What a transfer meets on a platform, in the form that estimates need: one record for each link, and the
 * effects of the network model worked in. */
#pragma once

#include "platform/layout.h"

/* One for each link, made at its first use. Beyond `about` it is working space, which each user leaves empty.
 */
typedef struct {
    route_link about;
    double load_bytes, latency_s; /* of a survey */
    double demand;                /* of a replay: the weights of the flows on it */
    double level;                 /* the rate that it gives each unit of weight */
    GQueue flows;
    bool changed;
} path_link;

typedef struct {
    path_link *link;
    double share; /* of the transfer's bytes that it carries */
} path_step;

/* Alone, a transfer takes latency + load / most. */
typedef struct {
    double latency_s, load_bytes, most_Bps;
    double weight; /* its claim on a link, against other transfers' */
    const path_step *steps;
    guint count;
    double overlap, handshake_bytes; /* see platform/sockets.h */
} transfer_path;

typedef struct paths paths;

/* Borrows both. `loaded` is NULL except on an XML platform. */
paths *paths_new(const layout *machines, const route_finder *loaded);
void paths_free(paths *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(paths, paths_free)

/* From now on its ranks are so many spread over `span` of the platform's, as by collective_spread. */
void paths_spread(paths *self, int ranks, int span);

const layout *paths_layout(const paths *self);

/* At the speed with which the rank starts. */
double paths_compute_s(const paths *self, int rank, double flops);

/* Valid until the next call. Where no route leads, the latency is infinite. */
transfer_path paths_find(paths *self, int from, int to, uint64_t size_bytes);
