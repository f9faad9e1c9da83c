#include "choice/paths.h"

#include "net/group.h"
#include "platform/tcp.h"

#include <math.h>

struct paths {
    const layout *machines;
    const route_finder *loaded;
    GHashTable *links; /* a set of path_link */
    route found;
    path_step *steps;
    guint room;
    int ranks, span; /* 0 unless they are spread */
};

paths *paths_new(const layout *machines, const route_finder *loaded)
{
    paths *self = g_new(paths, 1);
    *self = (paths){machines, loaded, g_hash_table_new_full(route_link_hash, route_link_equal, g_free, NULL),
                    .found.links = g_array_new(false, false, sizeof(route_link))};
    return self;
}

void paths_free(paths *self)
{
    g_hash_table_unref(self->links);
    g_array_unref(self->found.links);
    g_free(self->steps);
    g_free(self);
}

void paths_spread(paths *self, int ranks, int span)
{
    self->ranks = ranks;
    self->span = span;
}

static int platform_rank(const paths *self, int rank)
{
    return self->span ? net_spread_rank(rank, self->ranks, self->span) : rank;
}

const layout *paths_layout(const paths *self)
{
    return self->machines;
}

double paths_compute_s(const paths *self, int rank, double flops)
{
    const layout *machines = self->machines;
    if (flops == 0)
        return 0;
    rank = platform_rank(self, rank);
    return flops / machines->speeds_flops[layout_node(machines, rank)] *
           stragglers_slowdown(machines->stragglers, rank, 0, &(double){0});
}

static void find_route(paths *self, int from, int to, uint64_t size_bytes)
{
    g_array_set_size(self->found.links, 0);
    if (!self->loaded)
        layout_route(self->machines, from, to, (double)size_bytes, &self->found);
    else if (!self->loaded->find(self->loaded->context, from, to, size_bytes, &self->found))
        self->found.latency_s = INFINITY;
}

static void add_steps(paths *self, transfer_path *path, double share)
{
    const GArray *links = self->found.links;
    if (path->count + links->len > self->room) {
        self->room = 2 * (path->count + links->len);
        self->steps = g_renew(path_step, self->steps, self->room);
    }
    for (guint i = 0; i < links->len; i++) {
        const route_link *about = &g_array_index(links, route_link, i);
        if (!(about->bandwidth_Bps > 0))
            path->latency_s = INFINITY;
        if (about->bandwidth_Bps < path->most_Bps * share)
            path->most_Bps = about->bandwidth_Bps / share;
        if (about->unshared)
            continue;
        path_link *link = g_hash_table_lookup(self->links, about);
        if (!link)
            g_hash_table_add(self->links, link = g_memdup2(&(path_link){*about}, sizeof *link));
        self->steps[path->count++] = (path_step){link, share};
    }
    path->steps = self->steps;
}

transfer_path paths_find(paths *self, int from, int to, uint64_t size_bytes)
{
    from = platform_rank(self, from);
    to = platform_rank(self, to);
    find_route(self, from, to, size_bytes);
    transfer_path path = {self->found.latency_s, self->found.load_bytes, INFINITY, 1};
    add_steps(self, &path, 1);
    const socket_settings *sockets = layout_sockets(self->machines, from, to);
    path.overlap = sockets_overlap(sockets, size_bytes);
    path.handshake_bytes = sockets_handshake_bytes(sockets, size_bytes);
    if (self->machines->platform.network != NETWORK_TCP || isinf(path.latency_s))
        return path;

    double penalty = path.latency_s;
    for (guint i = 0; i < self->found.links->len; i++)
        penalty += TCP_WEIGHT_BYTES / g_array_index(self->found.links, route_link, i).bandwidth_Bps;
    path.weight = 1 / penalty;
    path.most_Bps = fmin(path.most_Bps, TCP_WINDOW_BYTES / (2 * path.latency_s));
    path.latency_s *= TCP_LATENCY_FACTOR;
    path.load_bytes /= TCP_BANDWIDTH_FACTOR;
    find_route(self, to, from, 0);
    add_steps(self, &path, TCP_REVERSE_SHARE);
    return path;
}
