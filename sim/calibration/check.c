#include "calibration/check.h"

#include "calibration/fit.h"
#include "collectives/algorithm.h"
#include "lab/store/row.h"
#include "options/units.h"

#include <glib/gstdio.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>
#include <unistd.h>

/* Simulating every size of a large table would take minutes. The checks share this much work, as stages_work
 * counts it, and a size that does not fit its share keeps the fit's estimate. */
static const double MOST_WORK = 3e5;
/* Starting a simulation takes time too, so of very many tables only every few sizes are simulated. */
enum { TABLES_CHECKED_WHOLE = 10 };

typedef struct {
    lab *lab;
    const evidence *evidence;
    stage_cache *cache;
    const network *whole, *half; /* the second may be NULL */
    const char *path;            /* of the whole one's file */
    double work_each;            /* benchmark */
    guint size_stride;
    json_t *rows;
} checker;

static bool is_collective(const benchmark *timed)
{
    return timed->op && timed->machines > 1;
}

static bool is_fitted(const checker *self, const benchmark *timed)
{
    return !g_ptr_array_find(self->evidence->unseen, timed, NULL);
}

/* The median error of an operation's measurements that were held out of `partial`, or NAN if none were. */
static double held_out_error(const checker *self, const network *partial, hold_out held,
                             const collective_op *op)
{
    g_autoptr(GArray) errors = g_array_new(false, false, sizeof(double));
    for (guint t = 0; partial && t < self->evidence->tables->len; t++) {
        const benchmark *table = self->evidence->tables->pdata[t];
        g_autoptr(GArray) sizes = timings_by_size(table->timings);
        for (guint i = 0; table->op == op && i < sizes->len; i++) {
            timing point = g_array_index(sizes, timing, i);
            if (!holds_out(held, self->evidence, table, i, sizes->len))
                continue;
            double time_s =
                network_estimate_s(partial, self->evidence, table, point.size_bytes, self->cache, NULL);
            g_array_append_val(errors, (double){fabs(time_s / point.time_s - 1)});
        }
    }
    return errors->len ? round(1e3 * gsl_stats_median((double *)errors->data, 1, errors->len)) / 1e3 : NAN;
}

/* Without its largest count the evidence must still cross nodes, and still tell the two levels apart. */
static bool can_spare_a_count(const evidence *from)
{
    int counts = evidence_counts(from, from->main_op, 0);
    if (from->ranks_per_node == 1 || from->in_one_node || from->outer)
        return counts > 1;
    return evidence_counts(from, from->main_op, from->ranks_per_node) > 1 && (counts > 2 || from->inside);
}

static void find_expected_errors(const checker *self, tuning *found)
{
    const evidence *from = self->evidence;
    g_autofree network *smaller =
        found->count ? network_fit(from, HOLD_LARGEST_SIZES, self->cache, NULL) : NULL;
    g_autofree network *fewer =
        can_spare_a_count(from) ? network_fit(from, HOLD_LARGEST_COUNT, self->cache, NULL) : NULL;
    for (tuned_op *each = found->ops; each < found->ops + found->count; each++) {
        each->error_beyond_sizes = held_out_error(self, smaller, HOLD_LARGEST_SIZES, each->op);
        double missed = held_out_error(self, fewer, HOLD_LARGEST_COUNT, each->op);
        if (isnan(missed))
            continue;
        double doublings =
            log2((double)each->most_machines / tuning_of(&fewer->tuning, each->op)->most_machines);
        each->error_per_doubling = missed / fmax(doublings, 1);
    }
}

static void tell_expected_errors(lab *in, const tuning *found)
{
    for (const tuned_op *each = found->ops; each < found->ops + found->count; each++)
        if (!isnan(each->error_per_doubling))
            lab_tell(in,
                     "%s: a fit without the table of %d ranks misses it by %.1f%% for each doubling of the "
                     "ranks, at the median; expect the same beyond it",
                     each->op->about.name, each->most_machines, 100 * each->error_per_doubling);
        else if (each->least_machines < each->most_machines)
            lab_tell(in,
                     "%s: no table can be spared to check a prediction for more ranks, so those get no "
                     "expected_error; that takes at least a third rank count, on more nodes",
                     each->op->about.name);
}

static json_t *request_for(const checker *self, const benchmark *timed, double size_bytes)
{
    const evidence *from = self->evidence;
    json_t *request = json_pack("{ss sI}", "platform", self->path, "size", (json_int_t)size_bytes);
    if (!is_collective(timed)) {
        json_object_set_new(request, "ranks-per-node", json_integer(timed == from->inside ? 2 : 1));
        return request;
    }
    json_object_update_new(request,
                           json_pack("{ss si}", "op", timed->op->about.name, "machines", timed->machines));
    if (from->reduce_rate_Bps > 0 && timed->op->reduces)
        json_object_set_new(request, "reduce-rate", json_sprintf("%.17gB/s", from->reduce_rate_Bps));
    return request;
}

/* The fit's answer at one size of a benchmark. */
typedef struct {
    const char *algorithm;
    double time_s, held_out_s;
    bool simulated;
} answer;

/* Through a platform file, exactly as a user's later runs will go. */
static bool answer_sizes(const checker *self, const benchmark *timed, const GArray *sizes, answer *answers,
                         GError **error)
{
    g_autoptr(json_t) requests = json_array();
    for (guint i = 0; i < sizes->len; i++) {
        double size_bytes = g_array_index(sizes, timing, i).size_bytes;
        collective_plan plan = {0};
        bool held = self->half && is_fitted(self, timed) &&
                    holds_out(HOLD_EVERY_OTHER_SIZE, self->evidence, timed, i, sizes->len);
        answers[i].time_s =
            network_estimate_s(self->whole, self->evidence, timed, size_bytes, self->cache, &plan);
        answers[i].held_out_s =
            held ? network_estimate_s(self->half, self->evidence, timed, size_bytes, self->cache, NULL) : NAN;
        answers[i].algorithm = plan.algorithm ? plan.algorithm->about.name : NULL;
        answers[i].simulated =
            !is_collective(timed) ||
            (plan.op && i % self->size_stride == 0 &&
             stages_work(self->cache, &plan) <= self->work_each * self->size_stride / sizes->len);
        if (answers[i].simulated)
            json_array_append_new(requests, request_for(self, timed, size_bytes));
    }
    if (json_array_size(requests) == 0)
        return true;
    bool was_quiet = self->lab->quiet;
    self->lab->quiet = true;
    g_autoptr(json_t) rows =
        lab_rows(self->lab, family_find(&studies, is_collective(timed) ? "collective" : "ping-pong", NULL),
                 requests, error);
    self->lab->quiet = was_quiet;
    for (guint i = 0, next = 0; rows && i < sizes->len; i++)
        if (answers[i].simulated)
            answers[i].time_s = row_number(json_array_get(rows, next++), "simulated_s");
    return rows != NULL;
}

static char *error_text(const json_t *rows, size_t first, const char *field)
{
    g_autoptr(GArray) errors = g_array_new(FALSE, FALSE, sizeof(double));
    for (size_t i = first; i < json_array_size(rows); i++) {
        double error = fabs(row_number(json_array_get(rows, i), field));
        if (!isnan(error))
            g_array_append_val(errors, error);
    }
    double *values = (double *)errors->data;
    if (errors->len == 0)
        return NULL;
    return g_strdup_printf("%.1f%% at the median and %.1f%% at worst",
                           100 * gsl_stats_median(values, 1, errors->len),
                           100 * gsl_stats_max(values, 1, errors->len));
}

static void tell_errors(const checker *self, const benchmark *timed, const char *name, size_t first_row,
                        guint estimated)
{
    g_autofree char *all = error_text(self->rows, first_row, "relative_error");
    g_autofree char *held = error_text(self->rows, first_row, "held_out_error");
    g_autoptr(GString) text = g_string_new(name);
    if (is_collective(timed))
        g_string_append_printf(text, " on %d ranks", timed->machines);
    g_string_append_printf(text, ": the %s is off by %s", is_fitted(self, timed) ? "fit" : "prediction", all);
    if (held)
        g_string_append_printf(text, "; fitted on every other size, the rest by %s", held);
    if (estimated)
        g_string_append_printf(text, "; %u of the sizes would take long to simulate, and are estimated",
                               estimated);
    lab_tell(self->lab, "%s", text->str);
}

static void tell_dips(const checker *self, const benchmark *timed, const GArray *sizes, const answer *answers)
{
    g_autoptr(GString) list = g_string_new(NULL);
    double fastest_larger_s = INFINITY;
    for (guint i = sizes->len; i-- > 0;) {
        timing point = g_array_index(sizes, timing, i);
        if (is_dip(self->evidence, timed, point.time_s, fmax(fastest_larger_s, answers[i].time_s))) {
            g_autofree char *size = units_format(point.size_bytes, UNIT_BYTES);
            g_autofree char *measured = units_format(point.time_s, UNIT_SECONDS);
            g_autofree char *fitted = units_format(answers[i].time_s, UNIT_SECONDS);
            g_autofree char *item = g_strdup_printf("%s (measured %s, fitted %s)%s", size, measured, fitted,
                                                    list->len ? ", " : "");
            g_string_prepend(list, item);
        }
        fastest_larger_s = fmin(fastest_larger_s, point.time_s);
    }
    if (list->len)
        lab_tell(self->lab,
                 "%s on %d ranks: the platform does not reproduce sizes that took much longer than a larger "
                 "one: %s",
                 benchmark_name(timed), timed->machines, list->str);
}

static bool check_benchmark(const checker *self, const benchmark *timed, GError **error)
{
    g_autoptr(GArray) sizes = timings_by_size(timed->timings);
    g_autofree answer *answers = g_new0(answer, sizes->len);
    if (!answer_sizes(self, timed, sizes, answers, error))
        return false;
    const char *name = timed == self->evidence->inside ? "ping-pong inside a node" : benchmark_name(timed);
    size_t first_row = json_array_size(self->rows);
    for (guint i = 0; i < timed->timings->len; i++) {
        timing point = g_array_index(timed->timings, timing, i);
        const answer *own = answers;
        while (g_array_index(sizes, timing, own - answers).size_bytes != point.size_bytes)
            own++;
        json_t *row = json_pack(
            "{ss so}", "benchmark", name, "machines",
            timed->op && !timed->machines ? json_null() : json_integer(timed->op ? timed->machines : 2));
        row_set_count(row, "size_bytes", (int64_t)point.size_bytes);
        row_set_text(row, "algorithm", own->algorithm);
        row_set_number(row, "measured_s", point.time_s);
        row_set_number(row, "simulated_s", own->time_s);
        row_set_text(row, "time_from", own->simulated ? "simulation" : "estimate");
        row_set_number(row, "relative_error", own->time_s / point.time_s - 1);
        json_object_set_new(row, "fitted", json_boolean(is_fitted(self, timed)));
        row_set_number(row, "held_out_error", own->held_out_s / point.time_s - 1);
        json_array_append_new(self->rows, row);
    }
    guint estimated = 0;
    for (guint i = 0; i < sizes->len; i++)
        estimated += !answers[i].simulated;
    tell_errors(self, timed, name, first_row, estimated);
    if (is_collective(timed) && is_fitted(self, timed))
        tell_dips(self, timed, sizes, answers);
    return true;
}

static bool check_benchmarks(checker *self, const json_t *platform, GError **error)
{
    g_autofree char *path = NULL;
    int file = g_file_open_tmp("gradlab-XXXXXX.json", &path, error);
    if (file < 0)
        return false;
    bool good = json_dumpfd(platform, file, 0) == 0 || fail_system(error, "cannot write %s", path);
    close(file);
    const evidence *from = self->evidence;
    self->path = path;
    good = good && (!from->outer || check_benchmark(self, from->outer, error));
    for (guint i = 0; good && i < from->tables->len; i++)
        good = check_benchmark(self, from->tables->pdata[i], error);
    good = good && (!from->inside || check_benchmark(self, from->inside, error));
    for (guint i = 0; good && i < from->unseen->len; i++)
        good = check_benchmark(self, from->unseen->pdata[i], error);
    g_remove(path);
    return good;
}

bool calibrate(calibration *self, lab *in, const evidence *from, bool simulates_all, GError **error)
{
    g_autoptr(stage_cache) cache = stage_cache_new();
    g_autofree network *whole = network_fit(from, HOLD_NOTHING, cache, error);
    if (!whole)
        return false;
    g_autofree network *half = network_fit(from, HOLD_EVERY_OTHER_SIZE, cache, NULL);
    self->rows = json_array();
    checker checks = {in, from, cache, whole, half, .rows = self->rows};
    guint tables = MAX(from->tables->len + from->unseen->len, 1);
    checks.work_each = simulates_all ? INFINITY : MOST_WORK / tables;
    checks.size_stride = simulates_all ? 1 : (tables - 1) / TABLES_CHECKED_WHOLE + 1;
    find_expected_errors(&checks, &whole->tuning);
    self->platform = network_document(whole, from);
    if (!check_benchmarks(&checks, self->platform, error))
        return false;
    tell_expected_errors(in, &whole->tuning);
    return true;
}

void calibration_clear(calibration *self)
{
    json_decref(self->platform);
    json_decref(self->rows);
}
