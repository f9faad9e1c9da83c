/* Two levels: racks under a core that never blocks. A rack's uplinks act as one, as under perfect multipath
 * routing, and carry rack size x bandwidth / oversubscription each way.
 *
 * In SimGrid's wiring each uplink leads to its own core switch, and the destination's number picks one
 * (D-mod-k routing), so transfers can collide on one uplink while another is idle. */
#include "platform/topology.h"

#include <math.h>

static void complete(platform_settings *platform)
{
    if (!platform->rack_size)
        platform->rack_size = 16;
    if (!(platform->oversubscription > 0))
        platform->oversubscription = 4;
}

static void join(const platform_settings *platform, G_GNUC_UNUSED int nodes, int from, int to, route *path)
{
    int size = platform->rack_size;
    if (from / size == to / size)
        return;
    double bandwidth_Bps = size * platform->bandwidth_Bps / platform->oversubscription;
    if (platform->wiring == WIRING_SIMGRID) {
        int cores = (int)ceil(size / platform->oversubscription), core = to % cores;
        route_add(path,
                  (route_link){"link from rack %d to core %d", from / size, core, bandwidth_Bps / cores});
        route_add(path, (route_link){"link to rack %d from core %d", to / size, core, bandwidth_Bps / cores});
        return;
    }
    route_add(path, (route_link){"uplink of rack %d", from / size, 0, bandwidth_Bps});
    route_add(path, (route_link){"downlink of rack %d", to / size, 0, bandwidth_Bps});
}

const topology fat_tree_topology = {.about = {"fat-tree", "racks whose uplinks are oversubscribed",
                                              .reads = "rack-size oversubscription wiring"},
                                    .complete = complete,
                                    .join = join};
