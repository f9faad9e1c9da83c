#include "choice/formula.h"

#include "collectives/algorithm.h"
#include "platform/layout.h"
#include "platform/topology.h"

#include <math.h>

collective_rates formula_rates_at(const platform_settings *platform, double size_bytes)
{
    link_piece outer = platform_outer_link(platform, size_bytes),
               inner = platform_inner_link(platform, size_bytes);
    /* fmax turns NAN into 0. */
    return (collective_rates){fmax(outer.latency_s, 0), fmax(outer.bandwidth_Bps, 0),
                              fmax(inner.latency_s, 0), fmax(inner.bandwidth_Bps, 0)};
}

/* Rounding keeps messages of one size on their own side of a jump in the link's figures. */
static collective_rates rates_of(const platform_settings *platform, const collective_plan *plan)
{
    collective_cost cost = collective_cost_of(plan);
    double whole_bytes = (double)collective_padded_bytes(plan);
    bool sends_blocks = plan->algorithm->fill_rounds || plan->algorithm->all_at_once;
    double inner_bytes = round(cost.inner_vectors * whole_bytes / fmax(cost.inner_latencies, 1));
    double mean_bytes = sends_blocks ? (double)plan->block_bytes
                        : plan->shape.blocks == 1
                            ? whole_bytes
                            : round(cost.vectors / plan->shape.cards * whole_bytes / fmax(cost.latencies, 1));
    collective_rates rates = formula_rates_at(platform, mean_bytes),
                     inner = formula_rates_at(platform, inner_bytes);
    rates.inner_latency_s = inner.inner_latency_s;
    rates.inner_bandwidth_Bps = inner.inner_bandwidth_Bps;
    return rates;
}

collective_rates formula_rates_of(const platform_settings *platform, const cluster_outcome *outcome,
                                  const collective_plan *plan)
{
    return platform->file ? (collective_rates){fmax(outcome->latency_s, 0), fmax(outcome->bandwidth_Bps, 0)}
                          : rates_of(platform, plan);
}

/* Whether some straggler has a slow link; or, without `links`, a slow processor. */
static bool stragglers_slow(const platform_settings *platform, bool links)
{
    g_auto(GStrv) terms = g_strsplit(platform->stragglers ? platform->stragglers : "none", "+", 0);
    for (char **term = terms; *term; term++)
        if (!g_str_equal(*term, "none") && g_str_has_suffix(*term, ":link") == links)
            return true;
    return false;
}

const char *formula_speed_caveat(const platform_settings *platform)
{
    if (platform->file)
        return "an XML platform's hosts may differ";
    if (stragglers_slow(platform, false))
        return "stragglers compute slower";
    return platform->speed_spread > 1 ? "the nodes differ in speed" : NULL;
}

static const char SHARED_NODE[] = "ranks share a node and its link",
                  BY_SIZE[] = "latency and bandwidth vary with message size",
                  SLOW_LINK[] = "a straggler's link is slower";

/* What no plan escapes. */
static const char *model_caveat(const platform_settings *platform)
{
    if (platform->file)
        return "an XML platform's routes may differ or be shared";
    return platform->network == NETWORK_TCP ? "TCP adds latency and loses bandwidth" : NULL;
}

const char *formula_platform_caveat(const platform_settings *platform)
{
    if (model_caveat(platform))
        return model_caveat(platform);
    if (platform->ranks_per_node > 1)
        return SHARED_NODE;
    if (platform->cards_per_node > 1)
        return "a rank uses only one of its node's cards";
    if (platform->topology && platform->topology->join)
        return "transfers may share links between switches";
    if (sockets_caveat(&platform->sockets, INFINITY))
        return sockets_caveat(&platform->sockets, INFINITY);
    if (platform->curve.count)
        return BY_SIZE;
    return stragglers_slow(platform, true) ? SLOW_LINK : NULL;
}

bool formula_platform_is_ideal(const platform_settings *platform, bool computes)
{
    return !formula_platform_caveat(platform) && !(computes && formula_speed_caveat(platform));
}

/* A link between switches, with the number of nodes that ever send over it and that ever receive. */
typedef struct {
    route_link about;
    int ends[2], last_end[2];
} switch_link;

typedef struct {
    const layout *machines;
    const collective_plan *plan;
    collective_rates rates;
    collective_cost cost;
    route path;
    GHashTable *links;   /* a set of switch_link */
    switch_link *shared; /* the first that could hold a transfer back */
    bool one_at_a_time;  /* the root is in every transfer, and takes them in turn */
    int talker;          /* the last rank seen to use its node's link */
} audit;

static bool differs(double a, double b)
{
    return fabs(a - b) > 1e-12 * fabs(b);
}

/* A node sends and receives at most B. So whatever the timing, a link holds nothing back if it has B for each
 * of its senders, or for each of its receivers. */
static const char *count_on_links(audit *self, int node, bool sending)
{
    double bandwidth_Bps = self->machines->platform.bandwidth_Bps;
    for (guint i = 0; i < self->path.links->len; i++) {
        const route_link *about = &g_array_index(self->path.links, route_link, i);
        bool is_own = i == 0 || i + 1 == self->path.links->len;
        if (about->bandwidth_Bps < bandwidth_Bps / (is_own ? self->machines->platform.cards_per_node : 1))
            return is_own ? SLOW_LINK : "a link between switches is slower than a node's";
        if (is_own)
            continue;
        switch_link *link = g_hash_table_lookup(self->links, about);
        if (!link)
            g_hash_table_add(self->links,
                             link = g_memdup2(&(switch_link){*about, .last_end = {-1, -1}}, sizeof *link));
        link->ends[sending] += link->last_end[sending] != node;
        link->last_end[sending] = node;
        if (!self->shared && MIN(link->ends[0], link->ends[1]) * bandwidth_Bps > about->bandwidth_Bps)
            self->shared = link;
    }
    return NULL;
}

static const char *check_transfer(audit *self, int rank, int peer, bool sending, double size_bytes)
{
    const platform_settings *platform = &self->machines->platform;
    const collective_rates *rates = &self->rates;
    int node = layout_node(self->machines, rank);
    bool inside = node == layout_node(self->machines, peer);
    if (inside && self->cost.inner_latencies == 0)
        return self->machines->nodes > 1 ? SHARED_NODE : "all ranks are on one node";
    link_piece met = (inside ? platform_inner_link : platform_outer_link)(platform, size_bytes);
    if (met.latency_s != (inside ? rates->inner_latency_s : rates->latency_s) ||
        met.bandwidth_Bps != (inside ? rates->inner_bandwidth_Bps : rates->bandwidth_Bps))
        return BY_SIZE;
    if (inside)
        return NULL;
    if (sockets_caveat(&platform->sockets, size_bytes))
        return sockets_caveat(&platform->sockets, size_bytes);
    if (!self->cost.counts_cards && self->talker >= 0 && self->talker != rank &&
        layout_node(self->machines, self->talker) == node)
        return SHARED_NODE;
    self->talker = rank;

    g_array_set_size(self->path.links, 0);
    layout_route(self->machines, sending ? rank : peer, sending ? peer : rank, size_bytes, &self->path);
    if (differs(self->path.latency_s, met.latency_s))
        return platform->hop_latency_s > 0 ? "hops add latency" : "the sites have their own latency";
    if (size_bytes > 0 && platform_router_ports(platform))
        return "a node sends on several links at once";
    return size_bytes > 0 ? count_on_links(self, node, sending) : NULL;
}

static const char *check_rank(audit *self, int rank, int first_round, int end_round)
{
    const collective_plan *plan = self->plan;
    collective_step step;
    for (int round = first_round; round < end_round; round += 1 + step.same_after) {
        collective_step_of(plan, rank, round, &step);
        for (const collective_move *move = step.moves; move < step.moves + step.count; move++) {
            self->one_at_a_time &= rank == plan->shape.root ? step.count == 1 && !move->further_peers
                                                            : move->peer == plan->shape.root;
            for (int nth = 0; nth <= move->further_peers; nth++) {
                const char *caveat =
                    check_transfer(self, rank, move_peer(move, rank, nth), move->kind == GRADLAB_SEND,
                                   (double)(move_blocks(move) * plan->block_bytes));
                if (caveat)
                    return caveat;
            }
        }
    }
    return NULL;
}

/* For rounds whose transfers may be under way together. */
static char *check_rounds(const layout *machines, const collective_plan *plan, int first_round, int end_round)
{
    g_autoptr(GArray) links = g_array_new(false, false, sizeof(route_link));
    g_autoptr(GHashTable) used = g_hash_table_new_full(route_link_hash, route_link_equal, g_free, NULL);
    audit self = {.machines = machines,
                  .plan = plan,
                  .rates = rates_of(&machines->platform, plan),
                  .cost = collective_cost_of(plan),
                  .path = {links},
                  .links = used,
                  .one_at_a_time = true,
                  .talker = -1};
    for (int rank = 0; rank < plan->shape.machines; rank++) {
        const char *caveat = check_rank(&self, rank, first_round, end_round);
        if (caveat)
            return g_strdup(caveat);
        if (self.shared && !self.one_at_a_time) {
            const route_link *link = &self.shared->about;
            g_autofree char *name = g_strdup_printf(link->label, link->first, link->second);
            return g_strconcat("transfers share the ", name, NULL);
        }
    }
    return NULL;
}

/* Ranks that all do the same stay in step for as long as nothing holds one back, so their rounds never meet.
 */
static char *check_transfers(const layout *machines, const collective_plan *plan)
{
    bool in_step = collective_ends_together(plan);
    char *caveat = NULL;
    for (int round = 0, count; round < plan->rounds && !caveat; round += count) {
        count = in_step ? collective_like_rounds(plan, round) : plan->rounds;
        caveat = check_rounds(machines, plan, round, round + count);
    }
    return caveat;
}

char *formula_caveat(const platform_settings *platform, int ranks, uint64_t seed, const collective_plan *plan)
{
    bool adds = plan->op->reduces && plan->flops_per_block > 0;
    if (plan->rounds == 0 || formula_platform_is_ideal(platform, adds))
        return NULL;
    if (model_caveat(platform))
        return g_strdup(model_caveat(platform));
    if (adds && formula_speed_caveat(platform))
        return g_strdup(formula_speed_caveat(platform));
    g_autoptr(layout) machines = layout_new(platform, ranks, seed, NULL);
    return check_transfers(machines, plan);
}

static void take_best_piece(const link_curve *curve, double *latency_s, double *bandwidth_Bps)
{
    for (int i = 0; i < curve->count; i++) {
        *latency_s = fmin(*latency_s, curve->pieces[i].latency_s);
        *bandwidth_Bps = fmax(*bandwidth_Bps, curve->pieces[i].bandwidth_Bps);
    }
}

/* Every transfer is granted the best figures that any has. */
double formula_lower_bound_s(const platform_settings *platform, const collective_plan *plan)
{
    if (platform->file)
        return NAN;
    collective_rates best = formula_rates_at(platform, 0);
    take_best_piece(&platform->curve, &best.latency_s, &best.bandwidth_Bps);
    take_best_piece(&platform->inner_curve, &best.inner_latency_s, &best.inner_bandwidth_Bps);
    if (platform->topology && member_reads(&platform->topology->about, "wan-latency"))
        best.latency_s = fmin(best.latency_s, platform->regions ? platform->regions->least_latency_s
                                                                : platform->wan_latency_s);
    best.bandwidth_Bps *= MAX(platform_router_ports(platform), 1);
    return collective_lower_bound_s(plan, &best);
}
