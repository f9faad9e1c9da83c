#include "calibration/samples.h"

#include "calibration/fit.h"
#include "collectives/algorithm.h"
#include "plugins/registry.h"
#include "studies/collective.h"

#include <math.h>

enum {
    MOST_SIZES_OF_A_TABLE = 64, /* a longer table is thinned */
    LARGEST_SIZES_HELD = 2,
    FAR_FACTOR = 16, /* "many more nodes" */
    SMALLEST_PIECE_BYTES = 1 << 14,
    LARGEST_PIECE_BYTES = 1 << 24,
};

/* A size that takes much longer than a larger one met a poor choice of the library's, or a disturbance.
 * Neither says much about other rank counts, so a fit across counts takes the larger size's time instead. */
static const double SUSPICIOUS_SLOWDOWN = 1.25;
static const double SUSPICIOUS_WEIGHT = 0.5;

/* Beside collectives at several counts a ping-pong settles only what they leave open: a message in a
 * collective seldom takes just what a lone one does, and the two ranks may even have shared a node. */
static const double PING_PONG_WEIGHT = 0.2;

/* The time of an algorithm that cannot run on so many ranks. */
static const double NEVER_S = 1e100;

bool holds_out(hold_out held, const evidence *from, const benchmark *timed, size_t nth, size_t sizes)
{
    if (held == HOLD_LARGEST_COUNT)
        return timed->op && evidence_counts(from, timed->op, 0) > 1 &&
               evidence_counts(from, timed->op, timed->machines) == 0;
    if (held == HOLD_LARGEST_SIZES)
        return timed->op && nth + LARGEST_SIZES_HELD >= sizes;
    return held == HOLD_EVERY_OTHER_SIZE && nth % 2 == 1;
}

bool is_dip(const evidence *from, const benchmark *table, double time_s, double fastest_larger_s)
{
    return evidence_counts(from, table->op, 0) > 1 && time_s > SUSPICIOUS_SLOWDOWN * fastest_larger_s;
}

static void op_samples_free(void *data)
{
    op_samples *self = data;
    for (guint i = 0; i < self->samples->len; i++) {
        candidate_cost *costs = g_array_index(self->samples, sample, i).costs;
        for (int c = 0; costs && c < self->candidate_count; c++)
            g_free((void *)costs[c].formula.terms);
        g_free(costs);
    }
    g_array_unref(self->samples);
    g_free(self);
}

static void add_table(op_samples *self, const evidence *from, const benchmark *table, hold_out held)
{
    g_autoptr(GArray) medians = timings_by_size(table->timings);
    guint stride = (medians->len - 1) / MOST_SIZES_OF_A_TABLE + 1, kept = 0;
    double fastest_larger_s = INFINITY;
    for (guint i = medians->len; i-- > 0;) {
        timing measured = g_array_index(medians, timing, i);
        if (holds_out(held, from, table, i, medians->len) || kept++ % stride)
            continue;
        bool suspicious = is_dip(from, table, measured.time_s, fastest_larger_s);
        fastest_larger_s = fmin(fastest_larger_s, measured.time_s);
        if (suspicious)
            measured.time_s = fastest_larger_s;
        g_array_append_val(self->samples, ((sample){table, measured,
                                                    !table->op   ? PING_PONG_WEIGHT
                                                    : suspicious ? SUSPICIOUS_WEIGHT
                                                                 : 1}));
    }
}

static int by_size(const void *left, const void *right)
{
    double difference =
        ((const sample *)left)->measured.size_bytes - ((const sample *)right)->measured.size_bytes;
    return (difference > 0) - (difference < 0);
}

static void list_candidates(op_samples *self, bool only_usual)
{
    const sample *largest = &g_array_index(self->samples, sample, self->samples->len - 1);
    double most_bytes = fmin(fmax(largest->measured.size_bytes - 1, 0), LARGEST_PIECE_BYTES);
    for (const member *const *each = registry_family(self->op->algorithms)->members; *each; each++) {
        tuned_algorithm tried = {(const collective_algorithm *)*each};
        do {
            if (self->candidate_count < MOST_CANDIDATES &&
                (only_usual ? tried.algorithm == self->usual : evidence_allows(largest->table, tried)))
                self->candidates[self->candidate_count++] = tried;
            tried.piece_bytes = fmax((only_usual ? 2 : 4) * tried.piece_bytes, SMALLEST_PIECE_BYTES);
        } while (tried.algorithm->fill_rounds && tried.piece_bytes <= most_bytes);
    }
}

static fit_formula formula_of(const GArray *stages, double block_bytes, const platform_settings *known)
{
    fit_term *terms = g_new0(fit_term, stages->len);
    for (guint i = 0; i < stages->len; i++) {
        const stage *each = &g_array_index(stages, stage, i);
        terms[i].rounds = each->rounds;
        for (link_level level = 0; level < LEVELS; level++) {
            bool is_known = (level == LEVEL_OUTER ? known->curve : known->inner_curve).count > 0;
            bool is_idle = each->message[level] == 0;
            terms[i].octave[level] = is_known || is_idle ? -1 : octave_of(each->message[level] * block_bytes);
            if (is_known && !is_idle) {
                link_piece met = stage_link(each, level, known, block_bytes);
                terms[i].known_s[level][FIGURE_LATENCY] = met.latency_s;
                terms[i].known_s[level][FIGURE_GAP] = each->load[level] * block_bytes / met.bandwidth_Bps;
            }
            terms[i].message_bytes[level] = each->message[level] * block_bytes;
            terms[i].load_bytes[level] = each->load[level] * block_bytes;
        }
    }
    return (fit_formula){terms, (int)stages->len};
}

/* Formulas assume a link for each rank, so this asks them about nodes of one rank.  */
static void set_growth(candidate_cost *cost, const collective_plan *plan, tuned_algorithm candidate,
                       collective_request request, const int nodes[2])
{
    collective_request more = request;
    more.machines = (int)MIN((int64_t)FAR_FACTOR * request.machines, COLLECTIVE_MOST_MACHINES);
    collective_plan far = *plan, alone = *plan;
    if (!tuned_plan(&far, plan->op, candidate, more))
        far = *plan;
    collective_cost costs[2];
    request.ranks_per_node = 1;
    for (int i = 0; i < 2; i++) {
        request.machines = nodes[i];
        /* An algorithm with a limit on its ranks does not scale. */
        costs[i] = tuned_plan(&alone, plan->op, candidate, request)
                       ? collective_cost_of(&alone)
                       : (collective_cost){.latencies = nodes[i], .vectors = nodes[i]};
    }
    cost->padding =
        fmax((double)collective_padded_bytes(&far), 1) / fmax((double)collective_padded_bytes(plan), 1);
    cost->growth[FIGURE_LATENCY] = costs[1].latencies / costs[0].latencies;
    cost->growth[FIGURE_GAP] = costs[1].vectors / costs[0].vectors;
}

static bool cost_collective(const op_samples *of, sample *self, const evidence *from,
                            const platform_settings *known, stage_cache *cache, GError **error)
{
    collective_request request =
        collective_request_of_bytes(self->table->machines, (uint64_t)self->measured.size_bytes);
    request.ranks_per_node = from->ranks_per_node;
    collective_plan plan;
    if (!collective_plan_with(&plan, of->op, of->usual, &request, error))
        return false;
    int near = MAX((request.machines - 1) / request.ranks_per_node + 1, 2);
    const int nodes[] = {near, MIN(FAR_FACTOR * near, COLLECTIVE_MOST_MACHINES)};
    self->least_growth[FIGURE_LATENCY] = log(nodes[1]) / log(nodes[0]);
    self->least_growth[FIGURE_GAP] =
        of->op->lower_bound(nodes[1]).vectors / of->op->lower_bound(nodes[0]).vectors;
    for (int c = 0; c < of->candidate_count; c++) {
        candidate_cost *cost = &self->costs[c];
        if (!tuned_plan(&plan, of->op, of->candidates[c], request)) {
            *cost = (candidate_cost){.formula.additions_s = NEVER_S, .padding = 1};
            continue;
        }
        cost->formula = formula_of(stages_of(cache, &plan), (double)plan.block_bytes, known);
        cost->formula.additions_s =
            collective_model(&plan, &(collective_rates){.reduce_rate_Bps = from->reduce_rate_Bps}).total_s;
        set_growth(cost, &plan, of->candidates[c], request, nodes);
    }
    return true;
}

static void cost_ping_pong(sample *self, const platform_settings *known)
{
    g_autoptr(GArray) stages = g_array_new(false, false, sizeof(stage));
    g_array_append_val(stages, ((stage){1, .message[LEVEL_OUTER] = 1, .load[LEVEL_OUTER] = 1}));
    self->costs[0] = (candidate_cost){formula_of(stages, self->measured.size_bytes, known), .padding = 1};
}

/* With `op` NULL, adds the ping-pong. */
static bool add_op(GPtrArray *list, const evidence *from, const collective_op *op, hold_out held,
                   const platform_settings *known, stage_cache *cache, GError **error)
{
    op_samples *self = g_new0(op_samples, 1);
    *self = (op_samples){op, .candidate_count = !op, .samples = g_array_new(false, false, sizeof(sample))};
    g_ptr_array_add(list, self);
    for (guint i = 0; i < from->tables->len; i++) {
        const benchmark *table = from->tables->pdata[i];
        if (table->op != op)
            continue;
        self->usual = evidence_usual_algorithm(from, table);
        add_table(self, from, table, held);
    }
    if (!op)
        add_table(self, from, from->outer, held);
    g_array_sort(self->samples, by_size);
    const sample *all = (const sample *)self->samples->data;
    guint count = self->samples->len;
    if (!count || (op == from->main_op && by_size(all, all + count - 1) == 0 && !from->outer))
        return fail_input(error, "a fit needs at least 2 sizes, and the %s has %u",
                          op ? op->about.name : "ping-pong", MIN(count, 1));
    bool one_count_left = held == HOLD_LARGEST_COUNT && op == from->main_op && !from->outer &&
                          evidence_counts(from, op, 0) == 2;
    self->has_one_count = evidence_counts(from, op, 0) == 1;
    if (op)
        list_candidates(self, evidence_assumes_algorithm(from, op) || one_count_left);
    for (guint i = 0; i < count; i++) {
        sample *each = &g_array_index(self->samples, sample, i);
        each->costs = g_new0(candidate_cost, self->candidate_count);
        if (!op)
            cost_ping_pong(each, known);
        else if (!cost_collective(self, each, from, known, cache, error))
            return false;
    }
    return true;
}

GPtrArray *samples_new(const evidence *from, hold_out held, const platform_settings *known,
                       stage_cache *cache, GError **error)
{
    g_autoptr(GPtrArray) list = g_ptr_array_new_with_free_func(op_samples_free);
    if (!add_op(list, from, from->main_op, held, known, cache, error) ||
        (from->outer && !from->outer_is_fixed && !add_op(list, from, NULL, held, known, cache, error)))
        return NULL;
    for (const member *const *each = collective_ops.members; *each; each++) {
        const collective_op *op = (const collective_op *)*each;
        if (op != from->main_op && evidence_counts(from, op, 0) &&
            !add_op(list, from, op, held, known, cache, error))
            return NULL;
    }
    return g_steal_pointer(&list);
}
