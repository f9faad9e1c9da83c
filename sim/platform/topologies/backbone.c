/* All traffic between nodes, in both directions, shares one link. */
#include "platform/topology.h"

static void complete(platform_settings *platform)
{
    if (!(platform->backbone_bandwidth_Bps > 0))
        platform->backbone_bandwidth_Bps = platform->bandwidth_Bps;
}

static void join(const platform_settings *platform, G_GNUC_UNUSED int nodes, G_GNUC_UNUSED int from,
                 G_GNUC_UNUSED int to, route *path)
{
    route_add(path, (route_link){"backbone", .bandwidth_Bps = platform->backbone_bandwidth_Bps});
}

const topology backbone_topology = {
    .about = {"backbone", "all traffic shares one link", .reads = "backbone-bandwidth"},
    .complete = complete,
    .join = join};
