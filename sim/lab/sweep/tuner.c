#include "lab/sweep/tuner.h"

#include "lab/sweep/grid.h"
#include "lab/trial.h"
#include "report/results.h"

/* A rival stops searching once the study has refused this many of its points. */
enum { MOST_REFUSALS = 8, MOST_TRIALS = 1000 };

typedef struct {
    grid grid;
    const option *options[GRID_MOST_AXES]; /* NULL where its subject has no such setting */
    GPtrArray *runs;                       /* by point: an array of its runs, one a seed */
    size_t scored;                         /* how many points have their scores */
    bool exempt;
} rival;

struct tuner {
    plan *plan;
    const json_t *names; /* of the tuned options */
    json_t *described;
    GPtrArray *rivals;
    size_t budget;
};

static const trial *first_run(const rival *of, size_t point)
{
    return ((GPtrArray *)of->runs->pdata[point])->pdata[0];
}

static const char *name_of(const tuner *self, size_t axis)
{
    return json_string_value(json_array_get(self->names, axis));
}

static bool is_texts(const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!json_is_string(json_array_get(list, i)))
            return false;
    return json_is_array(list);
}

bool tuner_check(const json_t *tune, GError **error)
{
    const json_t *names = json_object_get(tune, "settings"), *trials = json_object_get(tune, "trials");
    json_t *limits = json_object_get(tune, "limits"), *exempt = json_object_get(tune, "except"), *range;
    if (!is_texts(names) || json_array_size(names) < 1 || json_array_size(names) > GRID_MOST_AXES)
        return fail_input(error, "tune: 'settings' must list 1 to %d settings, as in [\"step\"]",
                          GRID_MOST_AXES);
    if (trials && (json_integer_value(trials) < 1 || json_integer_value(trials) > MOST_TRIALS))
        return fail_input(error, "tune: 'trials' must be a whole number from 1 to %d", MOST_TRIALS);
    if (exempt && !is_texts(exempt))
        return fail_input(error, "tune: 'except' must list series, as in [\"defaults\"]");
    if (limits && !json_is_object(limits))
        return fail_input(error, "tune: 'limits' must be an object, as in {\"momentum\": [0, 0.99]}");
    const char *name;
    json_object_foreach (limits, name, range) {
        if (!texts_contain(names, name))
            return fail_input(error, "tune: '%s' has limits but is not among its 'settings'", name);
        if (json_array_size(range) != 2)
            return fail_input(error, "tune: the limits of %s must be [least, most]; either may be null",
                              name);
    }
    return true;
}

/* As in "series 'gd', workers 8". The caller frees it. */
static char *label_of(const tuner *self, const rival *of)
{
    const trial *run = first_run(of, 0);
    g_autoptr(GString) label = g_string_new(NULL);
    if (run->books->series)
        g_string_append_printf(label, ", series '%s'", run->books->series);
    if (run->subject && texts_contain(self->plan->axes, run->study->subject_field))
        g_string_append_printf(label, ", %s", ((const member *)run->subject)->name);
    OPTIONS_FOREACH (each, self->plan->options) {
        const char *name = each->option->name;
        const json_t *text = json_object_get(run->books->given, name);
        if (text && !texts_contain(self->names, name) && !g_str_equal(name, "seed") &&
            option_applies(each->option, run->subject) &&
            texts_contain(self->plan->axes, option_field(each->option)))
            g_string_append_printf(label, ", %s %s", name,
                                   json_string_value(json_is_array(text) ? json_array_get(text, 0) : text));
    }
    return g_strdup(label->len ? label->str + 2 : "the experiment");
}

static G_GNUC_PRINTF(3, 4) void note(const tuner *self, const rival *about, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *said = g_strdup_vprintf(format, arguments), *label = label_of(self, about);
    va_end(arguments);
    g_autofree char *text = g_strdup_printf("tuning %s: %s", label, said);
    texts_add_once(self->plan->notes, text);
}

static void rival_free(void *pointer)
{
    rival *self = pointer;
    g_array_unref(self->grid.points);
    g_ptr_array_unref(self->runs);
    g_free(self);
}

static rival *add_rival(tuner *self, const trial *run, const json_t *tune)
{
    rival *added = g_new0(rival, 1);
    added->grid =
        (grid){json_array_size(self->names), .points = g_array_new(false, false, sizeof(grid_point))};
    added->runs = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    added->exempt = run->books->series && texts_contain(json_object_get(tune, "except"), run->books->series);
    for (size_t a = 0; a < added->grid.axis_count; a++)
        added->options[a] = options_find(self->plan->options, name_of(self, a), run->subject, NULL);
    g_ptr_array_add(self->rivals, added);
    return added;
}

static GPtrArray *add_point(rival *to, grid_point point)
{
    GPtrArray *runs = g_ptr_array_new();
    g_array_append_val(to->grid.points, point);
    g_ptr_array_add(to->runs, runs);
    return runs;
}

static grid_point point_of(const rival *of, const trial *run)
{
    grid_point point = {0};
    for (size_t a = 0; a < of->grid.axis_count; a++) {
        const option *tuned = of->options[a];
        const char *text = tuned ? row_text(run->books->given, tuned->name) : NULL;
        if (text && option_is_numeric(tuned) && units_parse(text, option_unit(tuned), &point.at[a], NULL))
            continue;
        point.at[a] = NAN;
        point.words[a] = g_intern_string(text ? text : "");
    }
    return point;
}

/* Equal for runs that differ in nothing but their seeds and, for a rival's key, the tuned settings. */
static char *key_of(const tuner *self, const trial *run, bool of_rival)
{
    g_autoptr(json_t) given = json_copy(run->books->given);
    json_object_del(given, "seed");
    for (size_t a = 0; of_rival && a < json_array_size(self->names); a++)
        json_object_del(given, name_of(self, a));
    GString *key = g_string_new(NULL);
    g_string_printf(key, "%p %s", run->subject, run->books->series ? run->books->series : "");
    const char *name;
    json_t *texts;
    /* Not dumped as JSON, since a path need not be UTF-8. */
    json_object_foreach (given, name, texts)
        for (size_t i = 0; i < MAX(1, json_array_size(texts)); i++)
            g_string_append_printf(
                key, "\n%s=%s", name,
                json_string_value(json_is_array(texts) ? json_array_get(texts, i) : texts));
    return g_string_free(key, false);
}

static void find_rivals(tuner *self, const json_t *tune)
{
    g_autoptr(GHashTable) rivals = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) points = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < self->plan->trials->len; i++) {
        trial *run = self->plan->trials->pdata[i];
        char *rival_key = key_of(self, run, true), *point_key = key_of(self, run, false);
        rival *owner = g_hash_table_lookup(rivals, rival_key);
        GPtrArray *seeds = g_hash_table_lookup(points, point_key);
        owner = owner ? owner : add_rival(self, run, tune);
        seeds = seeds ? seeds : add_point(owner, point_of(owner, run));
        g_ptr_array_add(seeds, run);
        g_hash_table_insert(rivals, rival_key, owner);
        g_hash_table_insert(points, point_key, seeds);
    }
}

static bool read_limit(const option *of, const json_t *limit, double *value, GError **error)
{
    if (json_is_null(limit))
        return true;
    g_autofree char *text = json_is_string(limit) ? g_strdup(json_string_value(limit)) : value_dump(limit, 0);
    return units_parse(text, option_unit(of), value, error);
}

static bool limit_axis(rival *of, size_t a, const json_t *tune, GError **error)
{
    const option *tuned = of->options[a];
    const json_t *limits = json_object_get(json_object_get(tune, "limits"), tuned->name);
    double least = -INFINITY, most = INFINITY;
    if (limits && (!read_limit(tuned, json_array_get(limits, 0), &least, error) ||
                   !read_limit(tuned, json_array_get(limits, 1), &most, error))) {
        g_prefix_error(error, "the limits of %s: ", tuned->name);
        return false;
    }
    bool whole = option_is_whole(tuned);
    of->grid.axes[a] = (grid_axis){
        fmax(whole ? ceil(least) : least, tuned->least),
        fmin(whole ? floor(most) : most, tuned->most != 0 ? tuned->most : INFINITY), tuned->positive, whole};
    for (size_t i = 0; i < of->runs->len; i++)
        if (grid_at(&of->grid, i)->at[a] < least || grid_at(&of->grid, i)->at[a] > most)
            return fail_input(error, "%s %s is outside its limits", tuned->name,
                              row_text(first_run(of, i)->books->given, tuned->name));
    return true;
}

/* Trials that differ in a setting which nothing reads are one trial, counted several times. */
static bool check_read(const rival *of, size_t a, GError **error)
{
    const char *reason = NULL;
    bool varies = false;
    for (size_t i = 0; i < of->runs->len; i++) {
        varies |= !grid_same_value(grid_at(&of->grid, i), grid_at(&of->grid, 0), a);
        if (!(reason = trial_why_idle(first_run(of, i), of->options[a])))
            return true;
    }
    return !varies || fail_input(error,
                                 "%s has no effect (%s), so trials would repeat; list its values only in the "
                                 "series that read it",
                                 of->options[a]->name, reason);
}

static bool prepare_rival(const tuner *self, rival *of, const json_t *tune, size_t largest, GError **error)
{
    for (size_t a = 0; a < of->grid.axis_count; a++)
        if (of->options[a] && (!limit_axis(of, a, tune, error) || !check_read(of, a, error)))
            return false;
    grid_learn_spacing(&of->grid);
    if (of->exempt)
        return of->runs->len == 1 ||
               fail_input(error, "it is under 'except', but has several values to tune");
    if (of->runs->len > self->budget)
        return fail_input(error,
                          "its grid has %u points, and 'trials' allows %zu; shrink the grid or allow more",
                          of->runs->len, self->budget);
    return of->runs->len > 1 || largest == 1 ||
           fail_input(error,
                      "it has nothing to tune, while a rival has %zu trials; give it several values, or name "
                      "its series under 'except'",
                      largest);
}

static bool check_names(const plan *runs, const json_t *tune, json_t *fields, GError **error)
{
    size_t index;
    json_t *name;
    json_array_foreach (json_object_get(tune, "settings"), index, name) {
        const option *tuned = options_find(runs->options, json_string_value(name), NULL, error);
        if (!tuned)
            return false;
        if (tuned->repeats || !option_is_listed(tuned) || tuned == seed_options.options)
            return fail_input(error, "%s cannot be tuned", tuned->name);
        if (texts_contain(fields, option_field(tuned)))
            return fail_input(error, "'settings' lists %s twice", tuned->name);
        texts_add_once(fields, option_field(tuned));
    }
    g_autoptr(json_t) series = json_array();
    for (size_t i = 0; i < runs->trials->len; i++)
        if (((trial *)runs->trials->pdata[i])->books->series)
            texts_add_once(series, ((trial *)runs->trials->pdata[i])->books->series);
    json_array_foreach (json_object_get(tune, "except"), index, name)
        if (!texts_contain(series, json_string_value(name)))
            return fail_input(error, "'except' names '%s', which is not a series", json_string_value(name));
    return true;
}

tuner *tuner_new(plan *runs, const json_t *tune, GError **error)
{
    g_autoptr(tuner) self = g_new(tuner, 1);
    const char *by = row_text(tune, "by"), *best = row_text(tune, "best");
    *self = (tuner){runs, json_object_get(tune, "settings"),
                    json_pack("{s[] ss ss}", "settings", "by", by, "best",
                              best                ? best
                              : field_is_gain(by) ? "most"
                                                  : "least"),
                    g_ptr_array_new_with_free_func(rival_free)};
    if (!check_names(runs, tune, json_object_get(self->described, "settings"), error)) {
        g_prefix_error(error, "tune: ");
        return NULL;
    }
    find_rivals(self, tune);
    size_t largest = 0;
    for (size_t r = 0; r < self->rivals->len; r++)
        largest = MAX(largest, ((rival *)self->rivals->pdata[r])->runs->len);
    self->budget = json_object_get(tune, "trials") ? (size_t)row_number(tune, "trials") : 2 * largest;
    row_set_count(self->described, "trials", (int64_t)self->budget);
    for (size_t r = 0; r < self->rivals->len; r++) {
        if (!prepare_rival(self, self->rivals->pdata[r], tune, largest, error)) {
            g_autofree char *label = label_of(self, self->rivals->pdata[r]);
            g_prefix_error(error, "tuning %s: ", label);
            return NULL;
        }
    }
    return g_steal_pointer(&self);
}

void tuner_free(tuner *self)
{
    json_decref(self->described);
    g_ptr_array_unref(self->rivals);
    g_free(self);
}

json_t *tuner_describe(const tuner *self)
{
    return self->described;
}

static json_t *record_of(const GPtrArray *records, const trial *run)
{
    return json_loads(records->pdata[run->books->number - 1], 0, NULL);
}

/* A run that diverged may lack any result, so only the others can show that `by` is misspelt. */
static bool score_rival(const tuner *self, rival *of, const GPtrArray *records, GError **error)
{
    const char *by = row_text(self->described, "by");
    for (; of->scored < of->runs->len; of->scored++) {
        const GPtrArray *runs = of->runs->pdata[of->scored];
        g_autoptr(json_t) seeds = json_array();
        for (size_t i = 0; i < runs->len; i++) {
            g_autoptr(json_t) record = record_of(records, runs->pdata[i]);
            json_t *row = json_object_get(record, "row"), *result = json_object_get(row, by);
            if (!row_failed(row) && !json_is_number(result) && !json_is_null(result))
                return fail_input(error, "cannot tune by '%s', which is not a number among the results", by);
            json_array_append(seeds, row);
        }
        if (runs->len > 0)
            grid_at(&of->grid, of->scored)->score = score_of(seeds, self->described);
    }
    return true;
}

/* False if the study refuses the new value, as it may for reasons that an option's limits cannot express. */
static bool make_move(const tuner *self, rival *of, grid_move move)
{
    const option *tuned = of->options[move.axis];
    g_autofree char *text = units_exact(move.value, option_unit(tuned));
    grid_point point = *grid_at(&of->grid, move.from);
    point.at[move.axis] = move.value;
    const GPtrArray *models = of->runs->pdata[move.from];
    g_autoptr(GError) refusal = NULL;
    point.refused = !plan_add_variants(self->plan, models, tuned->name, text, &refusal);
    GPtrArray *runs = add_point(of, point), *all = self->plan->trials;
    if (point.refused)
        note(self, of, "%s %s could not be tried: %s", tuned->name, text, refusal->message);
    for (size_t i = 0; !point.refused && i < models->len; i++)
        g_ptr_array_add(runs, all->pdata[all->len - models->len + i]);
    return !point.refused;
}

/* Gives the rival one more trial, if there is one to give. */
static bool add_trial(const tuner *self, rival *to, bool may_refine)
{
    grid_move move;
    while (to->runs->len - grid_trials(&to->grid) < MOST_REFUSALS &&
           (grid_widen(&to->grid, &move) || (may_refine && grid_refine(&to->grid, &move))))
        if (make_move(self, to, move))
            return true;
    return false;
}

static size_t most_trials(const tuner *self)
{
    size_t most = 0;
    for (size_t r = 0; r < self->rivals->len; r++)
        most = MAX(most, grid_trials(&((rival *)self->rivals->pdata[r])->grid));
    return most;
}

/* One trial each for the rivals that have had fewer than another. */
static bool catch_up(const tuner *self)
{
    bool added = false;
    size_t most = most_trials(self);
    for (size_t r = 0; r < self->rivals->len; r++)
        if (grid_trials(&((rival *)self->rivals->pdata[r])->grid) < most)
            added |= add_trial(self, self->rivals->pdata[r], true);
    return added;
}

static void note_outcome(const tuner *self, const rival *of, size_t most)
{
    size_t trials = grid_trials(&of->grid);
    grid_move move;
    if (of->exempt)
        return;
    if (score_is_worst(grid_at(&of->grid, grid_best(&of->grid))->score)) {
        note(self, of, "none of its %zu trials gave a result", trials);
    } else if (grid_widen(&of->grid, &move)) {
        const option *tuned = of->options[move.axis];
        note(self, of,
             "the best %s, %s, is still the %s tried after %zu trials; move its grid or raise 'trials'",
             tuned->name, row_text(first_run(of, move.from)->books->given, tuned->name),
             move.value > grid_at(&of->grid, move.from)->at[move.axis] ? "largest" : "smallest", trials);
    }
    if (trials < most)
        note(self, of, "it had %zu trials where others had %zu, since no value was left to try", trials,
             most);
}

bool tuner_extend(tuner *self, const GPtrArray *records, GError **error)
{
    for (size_t r = 0; r < self->rivals->len; r++)
        if (!score_rival(self, self->rivals->pdata[r], records, error))
            return false;
    if (catch_up(self))
        return true;
    size_t most = most_trials(self);
    for (size_t r = 0; most < self->budget && r < self->rivals->len; r++)
        add_trial(self, self->rivals->pdata[r], false);
    if (most_trials(self) > most) {
        catch_up(self);
        return true;
    }
    for (size_t r = 0; r < self->rivals->len; r++)
        note_outcome(self, self->rivals->pdata[r], most);
    return true;
}

void tuner_mark(const tuner *self, GPtrArray *records)
{
    for (size_t r = 0; r < self->rivals->len; r++) {
        const rival *each = self->rivals->pdata[r];
        size_t best = grid_best(&each->grid);
        int64_t number = 0;
        for (size_t point = 0; point < each->runs->len; point++) {
            const GPtrArray *runs = each->runs->pdata[point];
            number += runs->len > 0;
            for (size_t i = 0; i < runs->len; i++) {
                const trial *run = runs->pdata[i];
                g_autoptr(json_t) record = record_of(records, run);
                row_set_count(json_object_get(record, "row"), "trial", number);
                row_set_text(json_object_get(record, "row"), "tuned", point == best ? "yes" : "no");
                g_free(records->pdata[run->books->number - 1]);
                records->pdata[run->books->number - 1] = json_dumps(record, JSON_COMPACT);
            }
        }
    }
}
