#include "choice/search.h"

#include "choice/replay.h"
#include "choice/survey.h"
#include "collectives/algorithm.h"
#include "platform/topology.h"
#include "plugins/registry.h"

#include <math.h>

/* A plan must be this much faster than an earlier one to replace it, so that rounding decides nothing. */
#define CLEAR_GAIN (1 - 1e-6)
/* A pipeline that takes this many times the best at every guess of its pieces is not tuned. */
#define HOPELESS 1.4
/* On more machines than this, a pipeline is tuned only if its first guess already wins. */
enum { MANY_MACHINES = 4096 };
/* On more than this, a transfer for every pair makes a run far slower to simulate. */
enum { MOST_MACHINES_ALL_AT_ONCE = 64 };

typedef struct {
    collective_plan plan;
    double time_s;
} candidate;

typedef struct {
    paths *network;
    const collective_op *op;
    const collective_request *request;
} search;

static collective_plan plan_of(const search *self, const collective_algorithm *algorithm,
                               const collective_request *request)
{
    collective_plan plan;
    if (!collective_plan_with(&plan, self->op, algorithm, request, NULL))
        g_assert_not_reached();
    return plan;
}

/* The pipeline with that many pieces of the same size. */
static collective_plan with_pieces(collective_plan plan, int pieces)
{
    plan.shape.pieces = pieces;
    plan.rounds = plan.algorithm->rounds(&plan.shape);
    return plan;
}

/* The mean time of a round once the pipeline is full. A hypercube's rounds repeat after `tour` of them. */
static double full_round_s(const search *self, const collective_plan *plan)
{
    int fill = plan->algorithm->fill_rounds(&plan->shape), tour = floor_log2(plan->shape.machines);
    collective_plan full = with_pieces(*plan, fill + tour);
    double total_s = 0;
    for (int done = 0, count; done < tour; done += count) {
        count = collective_like_rounds(&full, fill + done);
        count = MIN(count, tour - done);
        total_s += count * survey_round_s(self->network, &full, fill + done);
    }
    return total_s / tour;
}

/* For a plan too large to replay. A pipeline has two estimates, which both tend to be too long. Lockstep
 * makes the first piece wait for the slowest link in every round. Following that piece alone, and adding full
 * rounds for the others, loads links that a pipeline of few pieces never uses together. But where the
 * channels of a node share its inner links, a lone piece meets far less than a first one does. */
static double coarse_s(const search *self, const collective_plan *plan, double limit_s)
{
    double filled_s = NAN;
    if (plan->algorithm->fill_rounds && !(plan->algorithm->uses_nodes && plan->shape.cards > 1)) {
        collective_plan first = with_pieces(*plan, 1);
        double first_s = replay_s(self->network, &first, limit_s);
        if (first_s > limit_s || (first.rounds == plan->rounds && !isnan(first_s)))
            return first_s;
        filled_s = first_s + (plan->rounds - first.rounds) * full_round_s(self, plan);
    }
    return fmin(filled_s, survey_lockstep_s(self->network, plan, fmin(filled_s, limit_s)));
}

/* Any time above `limit_s` becomes infinite. */
static candidate estimate(const search *self, collective_plan plan, double limit_s)
{
    double time_s = survey_least_s(self->network, &plan, limit_s);
    if (time_s <= limit_s)
        time_s = replay_s(self->network, &plan, limit_s);
    if (isnan(time_s))
        time_s = coarse_s(self, &plan, limit_s);
    return (candidate){plan, time_s > limit_s ? INFINITY : time_s};
}

static bool try_pieces(const search *self, candidate *best, double pieces, double limit_s)
{
    const collective_algorithm *algorithm = best->plan.algorithm;
    collective_request request = *self->request;
    request.pieces = collective_useful_pieces(self->op, algorithm, &request, pieces);
    if (request.pieces == best->plan.shape.pieces)
        return false;
    candidate other = estimate(self, plan_of(self, algorithm, &request), fmin(limit_s, best->time_s));
    if (!(other.time_s < best->time_s * CLEAR_GAIN))
        return false;
    *best = other;
    return true;
}

/* The pipeline with that many pieces, each of which carries all the data, or none of it. */
static collective_plan with_load(const search *self, const collective_algorithm *algorithm, int pieces,
                                 bool loaded)
{
    collective_request request = *self->request;
    request.pieces = 1;
    collective_plan plan = with_pieces(plan_of(self, algorithm, &request), pieces);
    plan.flops_per_block *= loaded;
    plan.block_bytes *= loaded;
    return plan;
}

/* A round of the full pipeline takes empty + moving / k, with k pieces. */
typedef struct {
    double empty_s, moving_s;
} round_cost;

static round_cost full_round_cost(const search *self, const collective_algorithm *algorithm)
{
    collective_shape shape = with_load(self, algorithm, 1, false).shape;
    int fill = algorithm->fill_rounds(&shape);
    collective_plan empty = with_load(self, algorithm, fill + 1, false),
                    whole = with_load(self, algorithm, fill + 1, true);
    double empty_s = survey_round_s(self->network, &empty, fill);
    return (round_cost){empty_s, survey_round_s(self->network, &whole, fill) - empty_s};
}

/* The formula's best number of pieces, for the latency and bandwidth of a round of the full pipeline. */
static collective_plan first_guess(const search *self, const collective_plan *by_formula, round_cost full)
{
    if (!(full.moving_s > 0) || collective_cost_of(by_formula).inner_latencies > 0)
        return *by_formula;
    collective_request request = *self->request;
    double card_Bps = (double)by_formula->size_bytes / full.moving_s;
    request.rates = (collective_rates){full.empty_s, card_Bps * by_formula->shape.cards};
    return plan_of(self, by_formula->algorithm, &request);
}

/* The formula takes every hop to be as slow as a full round. Where only a few are, or links are shared, the
 * first piece is much quicker. If its bytes take F / k to get through, and each further piece adds L + T / k,
 * the best k is sqrt((F - T) / L). */
static void try_second_guess(const search *self, candidate *best, round_cost full, double limit_s)
{
    const collective_algorithm *algorithm = best->plan.algorithm;
    collective_plan empty = with_load(self, algorithm, 1, false), whole = with_load(self, algorithm, 1, true);
    double empty_s = replay_s(self->network, &empty, limit_s);
    if (!(empty_s < limit_s))
        return;
    double filling_s = replay_s(self->network, &whole, INFINITY) - empty_s;
    int rounds_a_piece = with_pieces(whole, 2).rounds - whole.rounds;
    double pieces = round(sqrt(fmax(filling_s / rounds_a_piece - full.moving_s, 0) / full.empty_s));
    if (isfinite(pieces) && pieces < best->plan.shape.pieces / 1.4)
        try_pieces(self, best, pieces, limit_s);
}

/* Where a link's figures jump with the size, the best piece may lie on either side of a jump. */
static void try_curve(const search *self, candidate *best, const link_curve *curve, double limit_s)
{
    double whole_bytes = (double)best->plan.size_bytes * best->plan.shape.pieces / best->plan.shape.blocks;
    for (int i = 0; i < curve->count; i++) {
        double from_bytes = curve->pieces[i].from_bytes;
        if (from_bytes <= 1 || from_bytes > whole_bytes)
            continue;
        try_pieces(self, best, floor(whole_bytes / from_bytes), limit_s);
        try_pieces(self, best, ceil(whole_bytes / (from_bytes - 1)), limit_s);
    }
}

static candidate tune_pipeline(const search *self, const collective_plan *by_formula, double best_s)
{
    const platform_settings *platform = &paths_layout(self->network)->platform;
    double limit_s = HOPELESS * best_s;
    round_cost full = full_round_cost(self, by_formula->algorithm);
    candidate best = estimate(self, first_guess(self, by_formula, full), limit_s);
    if (self->request->machines <= MANY_MACHINES)
        try_second_guess(self, &best, full, limit_s);
    try_curve(self, &best, &platform->curve, limit_s);
    try_curve(self, &best, &platform->inner_curve, limit_s);
    if (sockets_queue(&platform->sockets))
        try_curve(self, &best, &(link_curve){1, {{(double)platform->sockets.eager_limit_bytes}}}, limit_s);
    if (isinf(best.time_s) || (self->request->machines > MANY_MACHINES && best.time_s >= best_s))
        return best;
    for (const double *factor = (const double[]){2, 1.4, 0}; *factor; factor++) {
        bool fell = false;
        while (try_pieces(self, &best, floor(best.plan.shape.pieces / *factor), limit_s))
            fell = true;
        while (!fell && try_pieces(self, &best, ceil(best.plan.shape.pieces * *factor), limit_s))
            continue;
    }
    return best;
}

static bool has_open_pieces(const search *self, const collective_plan *plan)
{
    return plan->algorithm->fill_rounds && !self->request->pieces && plan->size_bytes > 0;
}

/* The likely winners come first, so that their times cut the others short. */
static int by_promise(const void *a, const void *b)
{
    const candidate *x = a, *y = b;
    if (x->time_s != y->time_s)
        return x->time_s < y->time_s ? -1 : 1;
    return x->plan.rounds - y->plan.rounds;
}

bool search_tries_direct(int sites, int nodes, int machines)
{
    return sites > 1 && nodes > 1 && machines <= MOST_MACHINES_ALL_AT_ONCE;
}

static bool competes(const search *self, const collective_algorithm *algorithm)
{
    const layout *machines = paths_layout(self->network);
    const platform_settings *platform = &machines->platform;
    if (!algorithm->all_at_once)
        return algorithm_competes(algorithm, self->request);
    return platform->topology && member_reads(&platform->topology->about, "sites") &&
           search_tries_direct(platform->sites, machines->nodes, self->request->machines);
}

collective_plan search_fastest(paths *network, const collective_op *op, const collective_algorithm *named,
                               const collective_request *request)
{
    search self = {network, op, request};
    g_autoptr(GArray) rivals = g_array_new(false, false, sizeof(candidate));
    for (const member *const *each = registry_family(op->algorithms)->members; *each; each++) {
        candidate rival;
        if ((named ? *each != &named->about : !competes(&self, (const collective_algorithm *)*each)) ||
            !collective_plan_with(&rival.plan, op, (const collective_algorithm *)*each, request, NULL))
            continue;
        rival.time_s = collective_model(&rival.plan, &request->rates).total_s;
        g_array_append_val(rivals, rival);
    }
    g_array_sort(rivals, by_promise);
    candidate best = {g_array_index(rivals, candidate, 0).plan, INFINITY};
    if (rivals->len == 1 && !has_open_pieces(&self, &best.plan))
        return best.plan;
    for (guint i = 0; i < rivals->len; i++) {
        const collective_plan *plan = &g_array_index(rivals, candidate, i).plan;
        double limit_s = best.time_s * CLEAR_GAIN;
        candidate rival = has_open_pieces(&self, plan) ? tune_pipeline(&self, plan, limit_s)
                                                       : estimate(&self, *plan, limit_s);
        if (rival.time_s < limit_s)
            best = rival;
    }
    return best.plan;
}
