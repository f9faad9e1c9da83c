/* Consecutive nodes form sites of equal size, each a switch with one link to a wide-area network. A
 * table of regions instead gives each two sites a link of their own each way. */
#include "platform/topology.h"

#include <math.h>

static void complete(platform_settings *platform)
{
    if (platform->regions)
        return;
    if (!platform->sites)
        platform->sites = 2;
    if (isnan(platform->wan_latency_s))
        platform->wan_latency_s = 0.025;
    if (!(platform->wan_bandwidth_Bps > 0))
        platform->wan_bandwidth_Bps = platform->bandwidth_Bps / 10;
}

static void join(const platform_settings *platform, int nodes, int from, int to, route *path)
{
    int64_t sites = MIN(platform->sites, nodes);
    int here = (int)(from * sites / nodes), there = (int)(to * sites / nodes);
    if (here == there)
        return;
    path->latency_s = platform->wan_latency_s;
    if (platform->wan_bandwidth_Bps > 0)
        route_add(path, (route_link){"uplink of site %d", here, 0, platform->wan_bandwidth_Bps});
    if (platform->regions) {
        region_link pair = regions_link(platform->regions, here, there);
        path->latency_s = pair.latency_s;
        route_add(path, (route_link){"link from site %d to site %d", here, there, pair.bandwidth_Bps});
    }
    if (platform->wan_bandwidth_Bps > 0)
        route_add(path, (route_link){"downlink of site %d", there, 0, platform->wan_bandwidth_Bps});
}

const topology sites_topology = {
    .about = {"sites", "switches joined by a wide-area network",
              .reads = "sites wan-latency wan-bandwidth regions region-delay use-regions"},
    .complete = complete,
    .join = join};
