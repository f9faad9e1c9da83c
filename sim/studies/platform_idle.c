#include "studies/platform_idle.h"

#include "platform/topology.h"
#include "studies/platform_options.h"

#include <string.h>

static bool has_stragglers(const platform_settings *platform)
{
    return g_ascii_strcasecmp(platform->stragglers, "none") != 0;
}

static bool slows_links(const platform_settings *platform)
{
    return strstr(platform->stragglers, ":link");
}

static const char *why_seed_is_idle(const trial *run, const platform_settings *platform, platform_use use)
{
    bool uneven =
        slows_links(platform) || (use.computes && (has_stragglers(platform) || platform->speed_spread > 1));
    return use.draws || ((run->simulated || use.chooses_collectives) && uneven)
               ? NULL
               : "nothing in this run is random";
}

static const char *why_topology_ignores(const platform_settings *platform, int nodes, const char *name)
{
    const member *shape = &platform->topology->about;
    if (!platform->regions && words_include("region-delay use-regions", name))
        return "there is no table of --regions";
    if (family_ignores(&topologies, shape, name)) {
        g_autofree char *reason = g_strdup_printf("--topology %s does not read it", shape->name);
        return g_intern_string(reason);
    }
    if (g_str_equal(name, "hop-latency") && !platform->topology->join)
        return "there is only one switch";
    /* Even a topology that acts as one switch has an effect if it replaces a platform file's. */
    bool is_of_shape =
        g_str_equal(name, "topology")
            ? !platform->name
            : words_include("oversubscription wiring wan-latency wan-bandwidth hop-latency", name);
    if (is_of_shape && member_reads(shape, "rack-size") && nodes <= platform->rack_size)
        return "all the nodes fit in one rack; give a smaller --rack-size";
    if (is_of_shape && member_reads(shape, "sites") && platform->sites == 1)
        return "there is only one site";
    return NULL;
}

static const char *why_network_ignores(const platform_settings *platform, int ranks, const char *name)
{
    bool is_inner = g_str_has_prefix(name, "inner-");
    bool is_outer =
        !is_inner && !words_include("speed speed-spread stragglers timeline platform ranks-per-node", name);
    if (ranks == 1 && (is_inner || is_outer || g_str_equal(name, "ranks-per-node")))
        return "a lone machine sends nothing";
    if (platform->file)
        return NULL;
    if (is_inner && platform->ranks_per_node == 1)
        return "each node has one rank; give --ranks-per-node";
    int nodes = (ranks - 1) / platform->ranks_per_node + 1;
    /* A node's own figures follow from --latency and --bandwidth unless they are given. */
    if (nodes == 1 && is_outer && !words_include("latency bandwidth network reuse-rounds bundle-flows", name))
        return "all the ranks share one node";
    if (words_include("duplex cards-per-node", name) && platform_router_ports(platform))
        return "the nodes are routers, with no link of their own";
    const char *reason = sockets_why_idle(&platform->sockets, name);
    return reason ? reason : why_topology_ignores(platform, nodes, name);
}

const char *platform_why_idle(const trial *run, const platform_settings *platform, platform_use use,
                              const char *name)
{
    if (g_str_equal(name, "seed"))
        return why_seed_is_idle(run, platform, use);
    if (!option_group_has(&platform_options, name))
        return NULL;
    if (!run->simulated && !g_str_equal(name, "timeline"))
        return use.chooses_collectives || words_include(use.consults, name) ||
                       (use.consults && g_str_equal(name, "platform"))
                   ? NULL
                   : "this run is timed on real machines, and not simulated";
    bool one_node = use.ranks <= platform->ranks_per_node,
         slows_traffic = slows_links(platform) && !one_node && !use.sends_no_bytes;
    if (!use.computes && words_include("speed speed-spread", name))
        return "this run computes nothing";
    if (!use.computes && g_str_equal(name, "stragglers") && !slows_traffic)
        return "this run computes nothing, and sends no data over a slowed link";
    if (!use.computes && use.ranks == 1 && g_str_equal(name, "platform"))
        return "a lone machine sends nothing";
    if (use.sends_no_bytes && !platform->name &&
        (g_str_has_suffix(name, "bandwidth") || words_include("oversubscription cards-per-node", name)))
        return "the messages are empty";
    return why_network_ignores(platform, use.ranks, name);
}
