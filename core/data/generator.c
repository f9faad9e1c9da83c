#include "data/generator.h"

#include "data/number.h"

#include <string.h>

/* clang-format off */
#define GENERATORS(X) \
    X(generator_regression) \
    X(generator_classification) \
    X(generator_images) \
    X(generator_text) \
    X(generator_ratings) \
    X(generator_corpus) \
    X(generator_determinant) \
    X(generator_triangle) \
    X(generator_table)
/* clang-format on */

FAMILY(generators, "kind of data", generator, GENERATORS);

/* The settings that every generator has come first. */
enum { ROWS, SEED, SAMPLE, COMMON_SETTINGS, ALL_SETTINGS = COMMON_SETTINGS + GENERATOR_MOST_SETTINGS };

struct generator_stream {
    const generator *kind;
    generation state;
    GString *pending;
};

static bool apply_setting(char *assignment, const generator_setting *settings, double *values, GError **error)
{
    char *text = strchr(assignment, '=');
    if (!text)
        return fail_input(error, "'%s' should be a setting such as rows=1000", assignment);
    *text++ = '\0';
    const char *names[ALL_SETTINGS + 1] = {0}, *name = g_strstrip(assignment);
    for (int i = 0; settings[i].name; i++) {
        const generator_setting *setting = &settings[i];
        names[i] = setting->name;
        if (g_ascii_strcasecmp(name, setting->name) != 0)
            continue;
        const char *end = number_real(g_strstrip(text), &values[i]);
        return (end && !*end && values[i] >= setting->least && values[i] <= setting->most &&
                (!setting->whole || values[i] == floor(values[i]))) ||
               fail_input(error, "%s must be a %snumber from %.16g to %.16g, not '%s'", name,
                          setting->whole ? "whole " : "", setting->least, setting->most, text);
    }
    return fail_unknown(error, "setting", name, names);
}

static bool start(generator_stream *self, char **assignments, GError **error)
{
    generator_setting settings[ALL_SETTINGS + 1] = {
        [ROWS] = {"rows", "", (double)self->kind->default_rows, 0, 1e12, true},
        [SEED] = {"seed", "", 1, 0, 0x1p53, true},
        [SAMPLE] = {"sample", "", 0, 0, 0x1p53, true}};
    memcpy(settings + COMMON_SETTINGS, self->kind->settings, sizeof self->kind->settings);
    double values[ALL_SETTINGS];
    for (int i = 0; i < ALL_SETTINGS; i++)
        values[i] = settings[i].fallback;
    for (char **assignment = assignments; *assignment; assignment++)
        if (!apply_setting(*assignment, settings, values, error))
            return false;
    memcpy(self->state.settings, values + COMMON_SETTINGS, sizeof self->state.settings);
    self->state.rows = (uint64_t)values[ROWS];
    self->state.seed = (uint64_t)values[SEED];
    self->state.draws = random_open(self->state.seed, "generated rows", 0, (uint64_t)values[SAMPLE]);
    return !self->kind->begin || self->kind->begin(&self->state, self->pending, error);
}

generator_stream *generator_open(const char *recipe, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(recipe, ",", -1);
    const generator *kind = family_find(&generators, parts[0] ? parts[0] : "", error);
    if (!kind)
        return NULL;
    g_autoptr(generator_stream) self = g_new(generator_stream, 1);
    *self = (generator_stream){.kind = kind, .pending = g_string_new(NULL)};
    if (start(self, parts + 1, error))
        return g_steal_pointer(&self);
    g_prefix_error(error, "generating %s: ", kind->about.name);
    return NULL;
}

size_t generator_read(generator_stream *self, char *buffer, size_t size_bytes)
{
    for (; self->pending->len < size_bytes && self->state.row < self->state.rows; self->state.row++) {
        self->kind->write_row(&self->state, self->pending);
        if (!self->kind->binary)
            g_string_append_c(self->pending, '\n');
    }
    size_t given = MIN(size_bytes, self->pending->len);
    memcpy(buffer, self->pending->str, given);
    g_string_erase(self->pending, 0, (gssize)given);
    return given;
}

void generator_stream_free(generator_stream *self)
{
    if (self->state.truth)
        self->kind->free_truth(self->state.truth);
    g_string_free(self->pending, true);
    g_free(self);
}
