#include "choice/chooser.h"

#include "choice/formula.h"
#include "choice/search.h"
#include "choice/stages.h"
#include "collectives/algorithm.h"
#include "plugins/registry.h"

#include <math.h>

/* All that a choice depends on. Its fields leave no padding, so its bytes are a key. */
typedef struct {
    const collective_op *op;
    const collective_algorithm *named;
    uint64_t count, element_bytes;
    double flops_per_element;
    int machines, span, root, pieces;
    int64_t commutative;
} question;

typedef struct {
    collective_choice choice;
    plan_standing standing;
} reply;

struct chooser {
    collective_chooser interface; /* first, so that a pointer to one is a pointer to the other */
    const platform_settings *platform;
    int ranks;
    uint64_t seed;
    const cluster_outcome *outcome;
    layout *machines; /* of a generated platform, from the first search on */
    stage_cache *stages;
    GHashTable *answers; /* from a question, as GBytes, to a reply */
};

static double size_bytes_of(const question *asked)
{
    return (double)asked->count * (double)MAX(asked->element_bytes, 1);
}

static collective_rates rates_for(const chooser *self, const question *asked)
{
    const platform_settings *platform = self->platform;
    double element_bytes = (double)MAX(asked->element_bytes, 1);
    collective_rates rates = formula_rates_at(platform, size_bytes_of(asked));
    double speed_flops = platform->speed_flops;
    if (platform->file) {
        rates = (collective_rates){fmax(self->outcome->latency_s, 0), fmax(self->outcome->bandwidth_Bps, 0)};
        speed_flops = self->outcome->speed_flops;
    }
    if (asked->op->reduces && asked->flops_per_element > 0)
        rates.reduce_rate_Bps = element_bytes * speed_flops / asked->flops_per_element;
    return rates;
}

/* NULL where the formulas are right, or are all that there is. Stragglers that do not fit fail the run. */
static paths *paths_for(chooser *self, const question *asked)
{
    const route_finder *loaded = &self->outcome->routes;
    if (asked->machines == 1 || formula_platform_is_ideal(self->platform, asked->flops_per_element > 0))
        return NULL;
    if (self->platform->file)
        return loaded->find ? paths_new(loaded->machines, loaded) : NULL;
    if (!self->machines)
        self->machines = layout_new(self->platform, self->ranks, self->seed, NULL);
    return self->machines ? paths_new(self->machines, NULL) : NULL;
}

static collective_request request_on_platform(const chooser *self, const question *asked,
                                              collective_request request)
{
    if (!request.span)
        request.ranks_per_node = self->platform->ranks_per_node;
    request.cards_per_node = self->platform->cards_per_node;
    request.rates = rates_for(self, asked);
    return request;
}

/* The library's own plan, or the one that the fit has for a named algorithm at this size. */
static bool fitted_plan(const chooser *self, collective_plan *plan, const question *asked,
                        const collective_algorithm *named, const collective_request *request)
{
    if (!tuned_fastest(plan, self->stages, self->platform, asked->op, request))
        return false;
    if (!named || plan->algorithm == named)
        return true;
    const tuned_range *range =
        tuning_range(tuning_of(self->platform->tuning, asked->op), size_bytes_of(asked));
    for (const tuned_algorithm *rival = range->rivals; rival < range->rivals + range->count; rival++)
        if (rival->algorithm == named)
            return tuned_plan(plan, asked->op, *rival, *request);
    return false;
}

static plan_standing standing_of(const chooser *self, const question *asked, collective_request request,
                                 collective_choice made)
{
    request = request_on_platform(self, asked, request);
    request.pieces = 0;
    collective_plan fitted, usual;
    if (!fitted_plan(self, &fitted, asked, made.algorithm, &request))
        return PLAN_OTHER_ALGORITHM;
    if (fitted.shape.pieces != made.pieces)
        return PLAN_OTHER_PIECES;
    fitted_plan(self, &usual, asked, NULL, &request);
    return usual.algorithm == made.algorithm ? PLAN_OF_LIBRARY : PLAN_OF_RIVAL;
}

static collective_choice answer(chooser *self, const question *asked, collective_request request)
{
    request.chooser = NULL;
    request.algorithms = registry_family(asked->op->algorithms);
    collective_plan plan;
    if (asked->named && self->platform->pieces_by_formula &&
        collective_plan_with(&plan, asked->op, asked->named, &request, NULL))
        return (collective_choice){plan.algorithm, plan.shape.pieces};
    request = request_on_platform(self, asked, request);
    /* What a library ran on one kind of node says nothing of what it runs on another. */
    if (!self->platform->layout_changed && !request.span &&
        fitted_plan(self, &plan, asked, asked->named, &request))
        return (collective_choice){plan.algorithm, plan.shape.pieces};
    bool suits = collective_plan_with(&plan, asked->op, asked->named, &request, NULL);
    /* The plan is filled in either case, and the caller refuses one that does not suit the reduction. */
    g_autoptr(paths) network = suits ? paths_for(self, asked) : NULL;
    if (network && request.span)
        paths_spread(network, request.machines, request.span);
    if (network)
        plan = search_fastest(network, asked->op, asked->named, &request);
    return (collective_choice){plan.algorithm, plan.shape.pieces};
}

static question question_of(const collective_op *op, const collective_algorithm *named,
                            const collective_request *request)
{
    return (question){op,
                      named,
                      request->count,
                      op->reduces ? request->reduction->element_bytes : request->element_bytes,
                      request->flops_per_element,
                      request->machines,
                      request->span,
                      request->root,
                      request->pieces,
                      op->reduces && request->reduction->commutative};
}

static collective_choice choose(collective_chooser *interface, const collective_op *op,
                                const collective_algorithm *named, const collective_request *request)
{
    chooser *self = (chooser *)interface;
    question asked = question_of(op, named, request);
    g_autoptr(GBytes) key = g_bytes_new(&asked, sizeof asked);
    const reply *known = g_hash_table_lookup(self->answers, key);
    if (known)
        return known->choice;
    reply made = {answer(self, &asked, *request)};
    made.standing = standing_of(self, &asked, *request, made.choice);
    if (!self->platform->file || self->outcome->routes.find)
        g_hash_table_insert(self->answers, g_steal_pointer(&key), g_memdup2(&made, sizeof made));
    return made.choice;
}

chooser *chooser_new(const platform_settings *platform, int ranks, uint64_t seed,
                     const cluster_outcome *outcome)
{
    chooser *self = g_new(chooser, 1);
    *self = (chooser){
        {choose},
        platform,
        ranks,
        seed,
        outcome,
        .stages = stage_cache_new(),
        .answers = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, g_free)};
    return self;
}

void chooser_free(chooser *self)
{
    g_clear_pointer(&self->machines, layout_free);
    g_hash_table_unref(self->stages);
    g_hash_table_unref(self->answers);
    g_free(self);
}

collective_chooser *chooser_interface(chooser *self)
{
    return &self->interface;
}

static gboolean is_algorithm(G_GNUC_UNUSED void *key, void *made, void *algorithm)
{
    return ((const reply *)made)->choice.algorithm == algorithm;
}

void chooser_mark_plan(const chooser *self, const collective_plan *plan, json_t *row)
{
    if (!self->platform->tuning)
        return;
    size_t element_bytes = plan->op->reduces ? plan->reduction->element_bytes : 1;
    collective_request request = {.machines = plan->shape.machines,
                                  .root = plan->shape.root,
                                  .count = plan->size_bytes / element_bytes,
                                  .reduction = plan->reduction,
                                  .flops_per_element = plan->flops_per_block /
                                                       (double)MAX(plan->block_bytes / element_bytes, 1)};
    question asked = question_of(plan->op, NULL, &request);
    collective_choice made = {plan->algorithm, plan->shape.pieces};
    tuning_mark_row(self->platform, plan->op, request.machines, (double)plan->size_bytes,
                    standing_of(self, &asked, request, made), row);
}

void chooser_mark_row(const chooser *self, json_t *row)
{
    if (!self->platform->tuning)
        return;
    const question *largest = NULL;
    const reply *made, *largest_made = NULL;
    GHashTableIter each;
    GBytes *key;
    g_hash_table_iter_init(&each, self->answers);
    while (g_hash_table_iter_next(&each, (void **)&key, (void **)&made)) {
        const question *asked = g_bytes_get_data(key, NULL);
        if (!largest || size_bytes_of(asked) > size_bytes_of(largest) ||
            (size_bytes_of(asked) == size_bytes_of(largest) &&
             g_strcmp0(asked->op->about.name, largest->op->about.name) < 0)) {
            largest = asked;
            largest_made = made;
        }
    }
    if (largest)
        tuning_mark_row(self->platform, largest->op, largest->machines, size_bytes_of(largest),
                        largest_made->standing, row);
    else
        tuning_mark_row(self->platform, NULL, self->ranks, 0, PLAN_OTHER_ALGORITHM, row);
}

char *chooser_names(const chooser *self, const collective_op *op)
{
    GString *names = g_string_new(NULL);
    for (const member *const *each = registry_family(op->algorithms)->members; *each; each++)
        if (g_hash_table_find(self->answers, is_algorithm, (void *)*each))
            g_string_append_printf(names, "%s%s", names->len ? "+" : "", (*each)->name);
    return g_string_free(names, names->len == 0);
}
