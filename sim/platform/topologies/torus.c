/* A grid that wraps around, as near to a cube as holds the nodes, with a router at every point. A route
 * corrects one coordinate after another, each the shorter way round, and forwards on a tie.
 *
 * In SimGrid's wiring each node is its router, so it sends on all of its links at once. */
#include "platform/topology.h"

#include <math.h>

static void complete(platform_settings *platform)
{
    if (!platform->dimensions)
        platform->dimensions = 3;
}

/* SimGrid breaks one tie backwards: from the middle of a side to its start. */
static bool goes_forwards(const platform_settings *platform, int place, int goal, int side)
{
    int ahead = (goal - place + side) % side;
    return 2 * ahead < side || (2 * ahead == side && (goal > 0 || platform->wiring != WIRING_SIMGRID));
}

static void join(const platform_settings *platform, int nodes, int from, int to, route *path)
{
    int at = from, stride = 1;
    for (int left = platform->dimensions; left > 0; left--) {
        int points = (nodes + stride - 1) / stride;
        int side = (int)ceil(pow(points, 1.0 / left) - 1e-9);
        int place = at / stride % side, goal = to / stride % side;
        int step = goes_forwards(platform, place, goal, side) ? 1 : side - 1;
        while (place != goal) {
            int next_place = (place + step) % side, next = at + (next_place - place) * stride;
            route_add(path, (route_link){"link from router %d to %d", at, next, platform->bandwidth_Bps});
            place = next_place;
            at = next;
        }
        stride *= side;
    }
}

static int router_ports(const platform_settings *platform)
{
    return platform->wiring == WIRING_SIMGRID ? 2 * platform->dimensions : 0;
}

const topology torus_topology = {.about = {"torus", "a grid that wraps around, routed a dimension at a time",
                                           .reads = "dimensions wiring"},
                                 .complete = complete,
                                 .join = join,
                                 .router_ports = router_ports};
