/* The smallest balanced dragonfly that holds the nodes: a router has p nodes and p global ports, and a group
 * is 2p routers, all joined. A group's ports are dealt equally to the other groups. Routes are minimal
 * (local, global, local), and the destination picks among parallel global links.
 *
 * In SimGrid's wiring a router has one global port, and router j of each group leads to group j. So there are
 * at most 2p groups, with one link between any two. */
#include "platform/topology.h"

static void hop(const platform_settings *platform, int from, int to, route *path)
{
    if (from != to)
        route_add(path, (route_link){"link from router %d to %d", from, to, platform->bandwidth_Bps});
}

static void join_as_simgrid(const platform_settings *platform, int nodes, int from, int to, route *path)
{
    int p = 1;
    while (4 * p * p * p < nodes)
        p++;
    int routers = 2 * p, here = from / p / routers, there = to / p / routers, at = from / p;
    if (here != there) {
        hop(platform, at, here * routers + there, path);
        at = there * routers + here;
        hop(platform, here * routers + there, at, path);
    }
    hop(platform, at, to / p, path);
}

static void join_balanced(const platform_settings *platform, int nodes, int from, int to, route *path)
{
    int p = 1;
    while (2 * p * p * (2 * p * p + 1) < nodes)
        p++;
    int group_size = 2 * p * p, here = from / group_size, there = to / group_size;
    if (here == there) {
        hop(platform, from / p, to / p, path);
        return;
    }
    int other_groups = (nodes - 1) / group_size, parallel = group_size / other_groups;
    int out = here * group_size + (there - (there > here)) * parallel + to % parallel;
    int in = there * group_size + (here - (here > there)) * parallel + to % parallel;
    hop(platform, from / p, out / p, path);
    route_add(path, (route_link){"global link %d of router %d", out % p, out / p, platform->bandwidth_Bps});
    hop(platform, in / p, to / p, path);
}

static void join(const platform_settings *platform, int nodes, int from, int to, route *path)
{
    (platform->wiring == WIRING_SIMGRID ? join_as_simgrid : join_balanced)(platform, nodes, from, to, path);
}

const topology dragonfly_topology = {
    .about = {"dragonfly", "groups of routers, with links between all groups", .reads = "wiring"},
    .join = join};
