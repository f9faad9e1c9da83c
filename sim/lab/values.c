#include "lab/values.h"

#include "lab/store/row.h"

#include <math.h>
#include <string.h>

typedef struct {
    double first, last, step;
    bool multiplies;
} range;

static bool read_step(const option *of, const char *step, range *span, GError **error)
{
    if (!step) {
        span->step = 1;
        return of->kind == OPTION_INT || of->kind == OPTION_INT64 ||
               fail_input(error, "a range needs a step, as in 8..64MiB:x4 or 0..0.5:+0.1");
    }
    span->multiplies = *step == 'x';
    if (*step != 'x' && *step != '+')
        return fail_input(error, "a range's step starts with x or +, as in 2..64:x2 or 0..4:+1");
    if (!units_parse(step + 1, span->multiplies ? UNIT_NONE : option_unit(of), &span->step, error))
        return false;
    if (span->multiplies)
        return (span->step > 1 && span->first > 0) ||
               fail_input(error, "a range that multiplies needs a start above 0 and a factor above 1");
    return span->step > 0 || fail_input(error, "a range's step must be above 0");
}

static bool read_range(const option *of, const char *text, range *span, GError **error)
{
    g_auto(GStrv) ends = g_strsplit(text, "..", 2);
    g_auto(GStrv) tail = g_strsplit(ends[1], ":", 2);
    if (!tail[0])
        return fail_input(error, "the range '%s' has no end", text);
    if (!units_parse(ends[0], option_unit(of), &span->first, error) ||
        !units_parse(tail[0], option_unit(of), &span->last, error) || !read_step(of, tail[1], span, error))
        return false;
    return span->first <= span->last || fail_input(error, "the range '%s' ends below its start", text);
}

static bool add_range(const option *of, const char *text, json_t *values, GError **error)
{
    range span = {0};
    if (!read_range(of, text, &span, error))
        return false;
    double steps = span.multiplies ? (log(span.last) - log(span.first)) / log(span.step)
                                   : (span.last - span.first) / span.step;
    double count = floor(steps + 1e-9) + 1; /* rounding must not lose the last value */
    if (count + (double)json_array_size(values) > MOST_RUNS)
        return fail_input(error, "'%s' has %.6g values, and a sweep may have at most %d runs", text, count,
                          MOST_RUNS);
    double previous = NAN;
    for (int i = 0; i < count; i++) {
        double value = span.multiplies ? span.first * pow(span.step, i) : span.first + i * span.step;
        value = option_is_whole(of) ? round(value) : units_tidy(value);
        if (value == previous)
            continue;
        previous = value;
        g_autofree char *exact = units_exact(value, option_unit(of));
        json_array_append_new(values, json_string(exact));
    }
    return true;
}

static bool add_item(const option *of, const member *subject, const char *item, json_t *values,
                     GError **error)
{
    if (option_is_numeric(of) && strstr(item, ".."))
        return add_range(of, item, values, error);
    g_autofree const char **names = option_choices(of, subject);
    if (!option_is_numeric(of) && *names && g_ascii_strcasecmp(item, "all") == 0) {
        for (const char **name = names; *name; name++)
            if (!option_stands_apart(of, subject, *name))
                json_array_append_new(values, json_string(*name));
    } else {
        json_array_append_new(values, json_string_nocheck(item));
    }
    return true;
}

/* Unchecked, since a path need not be UTF-8. */
static json_t *text_of(const json_t *scalar, GError **error)
{
    if (json_is_string(scalar))
        return json_string_nocheck(json_string_value(scalar));
    if (json_is_boolean(scalar))
        return json_string(json_is_true(scalar) ? "yes" : "no");
    if (!json_is_number(scalar)) {
        fail_input(error, "a value must be text, a number, true or false");
        return NULL;
    }
    g_autofree char *text = value_dump(scalar, 0);
    return json_string(text);
}

static bool add_repeated(const json_t *setting, json_t *values, GError **error)
{
    json_t *texts = json_array();
    json_array_append_new(values, texts);
    bool several = json_is_array(setting);
    for (size_t i = 0; i < (several ? json_array_size(setting) : 1); i++)
        if (json_array_append_new(texts, text_of(several ? json_array_get(setting, i) : setting, error)) != 0)
            return false;
    return json_array_size(texts) > 0 || fail_input(error, "the list is empty");
}

static bool add_values(const option *of, const member *subject, const json_t *setting, json_t *values,
                       GError **error)
{
    if (of->repeats)
        return add_repeated(setting, values, error);
    g_autoptr(json_t) whole = text_of(setting, error);
    if (!whole)
        return false;
    const char *text = json_string_value(whole);
    if (option_is_text(of) &&
        (!of->splits || (of->kind == OPTION_INPUT && g_file_test(text, G_FILE_TEST_EXISTS))))
        return json_array_append(values, whole) == 0;
    g_auto(GStrv) items = g_strsplit(text, ",", -1);
    for (char **item = items; *item; item++)
        if (!add_item(of, subject, g_strstrip(*item), values, error))
            return false;
    return true;
}

json_t *values_expand(const option *of, const member *subject, const json_t *setting, GError **error)
{
    g_autoptr(json_t) values = json_array();
    bool swept = json_is_array(of->repeats ? json_array_get(setting, 0) : setting);
    for (size_t i = 0; i < (swept ? json_array_size(setting) : 1); i++)
        if (!add_values(of, subject, swept ? json_array_get(setting, i) : setting, values, error))
            return NULL;
    if (json_array_size(values) == 0) {
        fail_input(error, "there is no value");
        return NULL;
    }
    return g_steal_pointer(&values);
}
