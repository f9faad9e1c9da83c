/* What the search chooses among. A run of one pass for each method and worker count shows whether the pair is
 * possible, and gives the scales of the other settings. */
#include "advice/search.h"
#include "lab/plan.h"
#include "lab/store/row.h"
#include "methods/methods.h"
#include "plugins/registry.h"
#include "studies/train.h"

enum { LOCAL_STEP_RATIO = 8, BUDGET_RATIO = 2 };

/* Takes over `value`. */
static void set_if_open(json_t *settings, const char *name, json_t *value)
{
    if (json_object_get(settings, name))
        json_decref(value);
    else
        json_object_set_new(settings, name, value);
}

static const gradlab_method *method_of(const json_t *settings)
{
    return family_find(registry_family(&methods), row_text(settings, "method"), NULL);
}

/* A list for another method would only repeat this one's runs. Compression is asked of all, or refused. */
static void drop_idle(json_t *settings)
{
    const gradlab_method *chosen = method_of(settings);
    const char *name;
    json_t *value;
    void *next;
    json_object_foreach_safe (settings, next, name, value) {
        if (chosen && !g_str_equal(name, "compress") && train_method_ignores(chosen, name))
            json_object_del(settings, name);
    }
}

/* Appends each combination of the settings' lists that is not there yet. */
static bool expand(lab *in, const json_t *settings, json_t *into, GHashTable *seen, GError **error)
{
    g_autoptr(plan) sweep = plan_new(in, &study_train);
    if (!plan_add(sweep, NULL, settings, error))
        return false;
    for (guint i = 0; i < sweep->trials->len; i++) {
        const trial *each = sweep->trials->pdata[i];
        g_autoptr(json_t) one =
            json_pack("{ss}", study_train.subject_field, ((const member *)each->subject)->name);
        json_object_update(one, each->books->given);
        drop_idle(one);
        if (g_hash_table_add(seen, json_dumps(one, JSON_SORT_KEYS)))
            json_array_append(into, one);
    }
    return true;
}

static json_t *steps_around(double first_step)
{
    json_t *steps = json_pack("[s]", "auto");
    for (int power = -4; power <= 2 && first_step > 0; power += 2)
        json_array_append_new(steps, json_sprintf("%.2g", ldexp(first_step, power)));
    return steps;
}

/* A few times what a worker sends and receives anyway. Far more would cost more to pack than it gains. */
static json_t *budgets_for(const json_t *probe)
{
    double used_Bps =
        row_number(probe, "bytes") / row_number(probe, "workers") / row_number(probe, "simulated_s");
    double budget_Bps = fmin(BUDGET_RATIO * used_Bps, row_number(probe, "bandwidth_Bps") / 2);
    return used_Bps > 0 ? json_sprintf("off,%.3gMbps", budget_Bps * 8e-6) : json_string("off");
}

static json_t *widen(const json_t *settings, const json_t *probe)
{
    json_t *wider = json_deep_copy(settings);
    const gradlab_method *chosen = method_of(settings);
    if (member_reads(&chosen->about, "staleness")) {
        set_if_open(wider, "staleness", json_string("0,2"));
        set_if_open(wider, "budget", budgets_for(probe));
    }
    if (member_reads(&chosen->about, "local-steps") && row_number(probe, "local_steps") > 0) {
        int steps = (int)row_number(probe, "local_steps");
        set_if_open(
            wider, "local-steps",
            json_pack("[ii]", steps,
                      steps >= LOCAL_STEP_RATIO ? steps / LOCAL_STEP_RATIO : steps * LOCAL_STEP_RATIO));
    }
    if (row_number(probe, "first_step") > 0)
        set_if_open(wider, "step", steps_around(row_number(probe, "first_step")));
    return wider;
}

/* NULL with an error if the settings are refused. */
static json_t *probe_of(search *self, lab *in, const json_t *settings, GHashTable *known, GError **error)
{
    g_autoptr(json_t) brief = json_deep_copy(settings);
    json_object_set_new(brief, "passes", json_integer(1));
    for (const char *const *name = (const char *const[]){"step", "staleness", "budget", "local-steps", NULL};
         *name; name++)
        json_object_del(brief, *name);
    g_autofree char *key = json_dumps(brief, JSON_SORT_KEYS);
    if (!g_hash_table_contains(known, key)) {
        json_t *rows = lab_rows(in, &study_train, brief, error);
        if (!rows)
            return NULL;
        g_hash_table_insert(known, g_strdup(key), rows);
        self->runs++;
        self->passes++;
    }
    return json_array_get(g_hash_table_lookup(known, key), 0);
}

static void free_json(void *value)
{
    json_decref(value);
}

json_t *search_list_candidates(search *self, lab *in, const json_t *request, GError **error)
{
    g_autoptr(json_t) open = json_deep_copy(request);
    set_if_open(open, "method", json_string("all"));
    if (json_array_size(json_object_get(open, "data")) <= 1)
        set_if_open(open, "workers", json_string("1..32:x2"));
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) probes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_json);
    g_autoptr(json_t) outlines = json_array();
    g_autoptr(json_t) all = json_array();
    if (!expand(in, open, outlines, seen, error))
        return NULL;
    g_hash_table_remove_all(seen);

    g_autoptr(GError) refusal = NULL;
    for (size_t i = 0; i < json_array_size(outlines); i++) {
        const json_t *outline = json_array_get(outlines, i);
        const gradlab_method *chosen =
            family_find(registry_family(&methods), row_text(outline, "method"), error);
        if (!chosen)
            return NULL;
        /* Federated methods are for data that cannot be pooled, so they compete only when they are named. */
        if (member_reads(&chosen->about, "atomics") ||
            (chosen->federation && !json_object_get(request, "method")))
            continue;
        g_clear_error(&refusal);
        const json_t *probe = probe_of(self, in, outline, probes, &refusal);
        if (!probe && !g_error_matches(refusal, FAULT_DOMAIN, FAULT_INPUT))
            break;
        g_autoptr(json_t) wider = probe ? widen(outline, probe) : NULL;
        if (wider && !expand(in, wider, all, seen, error))
            return NULL;
    }
    if (json_array_size(all) && (!refusal || g_error_matches(refusal, FAULT_DOMAIN, FAULT_INPUT)))
        return g_steal_pointer(&all);
    if (refusal)
        g_propagate_error(error, g_steal_pointer(&refusal));
    else
        fail_input(error, "advice compares simulated times, and threads have none");
    return NULL;
}
