/* Successive halving (Jamieson and Talwalkar 2016), by thirds. Every candidate runs two passes. Each later
 * rung gives the most promising three times the passes that they last had, as many of them as a fixed cost
 * allows. One that levels off falls back in the order, and so makes room for one that was passed over. */
#include "advice/search.h"

#include "lab/store/row.h"
#include "studies/train.h"

#include <math.h>

enum { FIRST_PASSES = 2, GROWTH = 3, DEFAULT_PASS_LIMIT = 500 };
#define RUNG_PASSES_A_CANDIDATE 1.2
#define RIVAL_RATIO 1.25 /* a run may go on for this many times the best time, to show the runners-up */

void search_free(search *self)
{
    for (guint i = 0; i < self->candidates->len; i++) {
        json_decref(search_at(self, i)->settings);
        json_decref(search_at(self, i)->row);
    }
    g_array_unref(self->candidates);
    g_free(self);
}

static double passes_of(const candidate *self)
{
    return row_number(self->row, "passes");
}

/* By trend, each doubling of the time gains what the last one did, which sees a plateau. By gap, the distance
 * to the target falls as 1 / time, which is steadier where the objective is noisy. */
static void judge(candidate *self, const json_t *curve)
{
    const char *status = row_text(self->row, "status");
    double elapsed_s = row_number(self->row, "simulated_s"), objective = row_number(self->row, "objective");
    self->state = g_str_equal(status, "reached")     ? CANDIDATE_REACHED
                  : g_str_equal(status, "exhausted") ? CANDIDATE_OPEN
                                                     : CANDIDATE_FAILED;
    self->by_trend_s = self->by_gap_s = self->state == CANDIDATE_REACHED ? elapsed_s : INFINITY;
    if (self->state != CANDIDATE_OPEN)
        return;
    size_t half = 0;
    while (row_number(json_array_get(curve, half + 1), "passes") <= passes_of(self) / 2)
        half++;
    double gap = objective - row_number(self->row, "target");
    double gain = row_number(json_array_get(curve, half), "objective") - objective;
    double first_gap = row_number(json_array_get(curve, 0), "objective") - objective + gap;
    if (gain > 0)
        self->by_trend_s = elapsed_s * exp2(gap / gain);
    if (gap < first_gap)
        self->by_gap_s = elapsed_s * gap / (first_gap - gap);
}

static bool run_chosen(search *self, lab *in, const GPtrArray *chosen, GError **error)
{
    g_autoptr(json_t) requests = json_array();
    for (guint i = 0; i < chosen->len; i++)
        json_array_append(requests, ((candidate *)chosen->pdata[i])->settings);
    g_autoptr(json_t) rows = lab_rows(in, &study_train, requests, error);
    for (guint i = 0; rows && i < chosen->len; i++) {
        candidate *each = chosen->pdata[i];
        json_decref(each->row);
        each->row = json_incref(json_array_get(rows, i));
        judge(each, json_object_get(each->row, "curve"));
        json_object_del(each->row, "curve");
        self->runs++;
        self->passes += (int64_t)passes_of(each);
    }
    return rows;
}

static int compare_numbers(double a, double b)
{
    return (a > b) - (a < b);
}

static int by_trend(const void *left, const void *right)
{
    return compare_numbers((*(candidate *const *)left)->by_trend_s, (*(candidate *const *)right)->by_trend_s);
}

static int by_gap(const void *left, const void *right)
{
    return compare_numbers((*(candidate *const *)left)->by_gap_s, (*(candidate *const *)right)->by_gap_s);
}

/* Momentum overshoots at first, which neither guess can tell from a poor choice. So those that have had the
 * least time go on too. */
static int by_time_so_far(const void *left, const void *right)
{
    return compare_numbers(row_number((*(candidate *const *)left)->row, "simulated_s"),
                           row_number((*(candidate *const *)right)->row, "simulated_s"));
}

static int by_outcome(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    return a->state != b->state ? (int)a->state - (int)b->state : compare_numbers(a->by_gap_s, b->by_gap_s);
}

typedef struct {
    double pass_limit, best_s;
    double passes_left; /* to hand out */
    GPtrArray *chosen;
    GHashTable *kinds; /* that have a candidate among the chosen */
} rung;

/* 0 if it has had all the passes, or the time, in which it could still win. */
static double next_passes(const rung *self, const candidate *each)
{
    double passes = passes_of(each), pass_s = row_number(each->row, "simulated_s") / passes;
    if (each->state != CANDIDATE_OPEN || passes >= self->pass_limit ||
        (passes + 1) * pass_s > RIVAL_RATIO * self->best_s)
        return 0;
    return fmin(fmin(GROWTH * passes, self->pass_limit), floor(RIVAL_RATIO * self->best_s / pass_s));
}

/* Falling steps and momentum pay off late, so each method's best with automatic steps always goes on. */
static void offer(rung *self, candidate *each)
{
    const char *kind =
        g_strcmp0(row_text(each->row, "step"), "auto") == 0 ? row_text(each->row, "method") : "";
    if (g_ptr_array_find(self->chosen, each, NULL) ||
        (!g_hash_table_add(self->kinds, (char *)kind) && self->passes_left <= 0))
        return;
    double passes = next_passes(self, each);
    json_object_set_new(each->settings, "passes", json_sprintf("%.0f", passes));
    self->passes_left -= passes;
    g_ptr_array_add(self->chosen, each);
}

static GPtrArray *open_in_order(const search *self, const rung *next, GCompareFunc order)
{
    GPtrArray *open = g_ptr_array_new();
    for (guint i = 0; i < self->candidates->len; i++)
        if (next_passes(next, search_at(self, i)) > 0)
            g_ptr_array_add(open, search_at(self, i));
    g_ptr_array_sort(open, order);
    return open;
}

static GPtrArray *choose(const search *self, double pass_limit)
{
    g_autoptr(GHashTable) kinds = g_hash_table_new(g_str_hash, g_str_equal);
    rung next = {pass_limit, INFINITY, RUNG_PASSES_A_CANDIDATE * self->candidates->len, g_ptr_array_new(),
                 kinds};
    for (guint i = 0; i < self->candidates->len; i++)
        if (search_at(self, i)->state == CANDIDATE_REACHED)
            next.best_s = fmin(next.best_s, search_at(self, i)->by_gap_s);
    g_autoptr(GPtrArray) gaps = open_in_order(self, &next, by_gap);
    g_autoptr(GPtrArray) trends = open_in_order(self, &next, by_trend);
    g_autoptr(GPtrArray) times = open_in_order(self, &next, by_time_so_far);
    for (guint i = 0; i < gaps->len; i++) {
        offer(&next, gaps->pdata[i]);
        offer(&next, trends->pdata[i]);
        offer(&next, times->pdata[i]);
    }
    return next.chosen;
}

/* Candidates are compared on equal terms, so these two take no list. */
static bool read_terms(const json_t *request, int64_t *pass_limit, GError **error)
{
    const option terms[] = {{"passes", OPTION_INT64, .least = 1, .most = 1e9},
                            {"target", OPTION_NUMBER, .least = -INFINITY}};
    void *values[] = {pass_limit, &(double){0}};
    *pass_limit = DEFAULT_PASS_LIMIT;
    for (size_t i = 0; i < G_N_ELEMENTS(terms); i++) {
        const char *text = row_text(request, terms[i].name);
        if (text && !option_store(&terms[i], NULL, text, values[i], error)) {
            g_prefix_error(error, "advise takes one --%s: ", terms[i].name);
            return false;
        }
    }
    return true;
}

search *search_run(lab *in, const json_t *request, search_kind kind, GError **error)
{
    g_autoptr(search) self = g_new(search, 1);
    *self = (search){g_array_new(false, false, sizeof(candidate))};
    int64_t limit;
    g_autoptr(json_t) all =
        read_terms(request, &limit, error) ? search_list_candidates(self, in, request, error) : NULL;
    if (!all)
        return NULL;
    g_array_set_size(self->candidates, json_array_size(all));
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(all); i++) {
        *search_at(self, i) = (candidate){json_incref(json_array_get(all, i))};
        json_object_set_new(
            search_at(self, i)->settings, "passes",
            json_sprintf("%" G_GINT64_FORMAT, kind == SEARCH_GRID ? limit : MIN(limit, FIRST_PASSES)));
        g_ptr_array_add(chosen, search_at(self, i));
    }
    /* Enough rungs for a candidate to reach the limit, and one more for one that starts late. */
    for (int rungs = 2 + (int)ceil(log((double)limit / FIRST_PASSES) / log(GROWTH)); chosen->len; rungs--) {
        if (!run_chosen(self, in, chosen, error))
            return NULL;
        if (rungs <= 1 || kind == SEARCH_GRID)
            break;
        g_ptr_array_unref(chosen);
        chosen = choose(self, (double)limit);
    }
    g_array_sort(self->candidates, by_outcome);
    return g_steal_pointer(&self);
}
