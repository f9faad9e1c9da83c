#include "options/option.h"

#include "support/json.h"

#include <limits.h>
#include <math.h>
#include <string.h>

static const char *const switch_words[] = {"yes", "no", NULL};

bool option_applies(const option *self, const member *subject)
{
    if (subject && self->read_by)
        return member_reads(subject, self->name);
    return !subject || !self->subjects || words_include(self->subjects, subject->name);
}

char *option_subjects(const option *self)
{
    return self->read_by ? family_readers(self->read_by, self->name) : g_strdup(self->subjects);
}

const char *option_preset(const option *self, const member *subject)
{
    const char *own = !subject          ? NULL
                      : self->preset_of ? self->preset_of(subject)
                                        : assignments_find(subject->presets, self->name);
    return own ? own : self->preset;
}

unit option_unit(const option *self)
{
    switch (self->kind) {
    case OPTION_SIZE:
        return UNIT_BYTES;
    case OPTION_TIME:
        return UNIT_SECONDS;
    case OPTION_BANDWIDTH:
        return UNIT_BYTES_PER_SECOND;
    case OPTION_SPEED:
        return UNIT_FLOPS;
    default:
        return UNIT_NONE;
    }
}

bool option_is_numeric(const option *self)
{
    return self->kind < OPTION_SWITCH;
}

bool option_is_whole(const option *self)
{
    return self->kind == OPTION_INT || self->kind == OPTION_INT64 || self->kind == OPTION_SIZE;
}

bool option_is_listed(const option *self)
{
    return !self->unlisted && self->kind != OPTION_OUTPUT;
}

bool option_is_text(const option *self)
{
    return self->kind >= OPTION_TEXT;
}

const char *option_field(const option *self)
{
    if (self->field || !strchr(self->name, '-'))
        return self->field ? self->field : self->name;
    g_autofree char *field = g_strdelimit(g_strdup(self->name), "-", '_');
    return g_intern_string(field);
}

static const family *family_for(const option *self, const member *subject)
{
    return self->family_of && subject ? self->family_of(subject) : self->family;
}

static const char *const *words_of(const option *self)
{
    return self->kind == OPTION_SWITCH ? switch_words : self->words;
}

const char **option_choices(const option *self, const member *subject)
{
    GPtrArray *names = g_ptr_array_new();
    const family *list = family_for(self, subject);
    for (size_t i = 0; list && list->members[i]; i++)
        g_ptr_array_add(names, (char *)list->members[i]->name);
    for (const char *const *word = words_of(self); word && *word; word++)
        g_ptr_array_add(names, (char *)*word);
    for (size_t i = 0; i < G_N_ELEMENTS(self->specials) && self->specials[i].word; i++)
        g_ptr_array_add(names, (char *)self->specials[i].word);
    g_ptr_array_add(names, NULL);
    return (const char **)g_ptr_array_free(names, false);
}

bool option_stands_apart(const option *self, const member *subject, const char *choice)
{
    const family *list = family_for(self, subject);
    const member *found = list ? family_find(list, choice, NULL) : NULL;
    return found && found->stands_apart;
}

static void put_number(const option *self, void *field, double value)
{
    if (self->kind == OPTION_INT)
        *(int *)field = (int)value;
    else if (self->kind == OPTION_INT64) /* a special's INT64_MAX was rounded up on becoming a double */
        *(int64_t *)field = value >= 0x1p63 ? INT64_MAX : (int64_t)value;
    else if (self->kind == OPTION_SIZE)
        *(uint64_t *)field = value >= 0x1p64 ? UINT64_MAX : (uint64_t)value;
    else
        *(double *)field = value;
}

static double get_number(const option *self, const void *field)
{
    if (self->kind == OPTION_INT)
        return *(const int *)field;
    if (self->kind == OPTION_INT64)
        return (double)*(const int64_t *)field;
    return self->kind == OPTION_SIZE ? (double)*(const uint64_t *)field : *(const double *)field;
}

void option_unset(const option *self, void *base)
{
    if (option_is_numeric(self))
        put_number(self, (char *)base + self->offset, option_is_whole(self) ? 0 : NAN);
}

static bool fail_beyond(const option *self, const char *text, const char *side, double limit, GError **error)
{
    g_autofree char *figure = units_exact(limit, option_unit(self));
    return fail_input(error, "%s is out of range: the %s is %s", text, side, figure);
}

static bool check_number(const option *self, const char *text, double value, GError **error)
{
    double type_most = self->kind == OPTION_INT ? INT_MAX : option_is_whole(self) ? 0x1p53 - 1 : INFINITY;
    double most = self->most != 0 ? self->most : type_most;
    if (option_is_whole(self) && value != floor(value))
        return fail_input(error, "%s is not a whole number", text);
    if (self->positive && value <= 0)
        return fail_input(error, "%s is out of range: it must be above zero", text);
    if (value < self->least)
        return fail_beyond(self, text, "least", self->least, error);
    return value <= most || fail_beyond(self, text, "most", most, error);
}

static bool store_number(const option *self, const char *text, void *field, GError **error)
{
    g_autofree const char **words = option_choices(self, NULL);
    for (size_t i = 0; words[i]; i++) {
        if (g_ascii_strcasecmp(words[i], text) == 0) {
            put_number(self, field, self->specials[i].value);
            return true;
        }
    }
    if (*words && g_ascii_isalpha(*text))
        return fail_unknown(error, "word", text, words);
    double value;
    if (!units_parse(text, option_unit(self), &value, error) || !check_number(self, text, value, error))
        return false;
    put_number(self, field, value);
    return true;
}

static bool store_word(const option *self, const char *text, void *field, GError **error)
{
    const char *const *words = words_of(self);
    for (int i = 0; words[i]; i++) {
        if (g_ascii_strcasecmp(words[i], text) != 0)
            continue;
        if (self->kind == OPTION_SWITCH)
            *(bool *)field = i == 0;
        else
            *(int *)field = i;
        return true;
    }
    return fail_unknown(error, "choice", text, words);
}

bool option_store(const option *self, const member *subject, const char *text, void *base, GError **error)
{
    void *field = (char *)base + self->offset;
    if (option_is_numeric(self))
        return store_number(self, text, field, error);
    if (self->kind == OPTION_MEMBER)
        return (*(const void **)field = family_find(family_for(self, subject), text, error));
    if (!option_is_text(self))
        return store_word(self, text, field, error);
    *(const char **)field = text;
    return *text || fail_input(error, "the value is empty");
}

static json_t *fetch_number(const option *self, const void *field, bool has_value)
{
    double value = get_number(self, field);
    if (!has_value && (isnan(value) || (value == 0 && option_is_whole(self))))
        return json_null();
    for (size_t i = 0; i < G_N_ELEMENTS(self->specials) && self->specials[i].word; i++)
        if (value == self->specials[i].value || (isnan(value) && isnan(self->specials[i].value)))
            return json_string(self->specials[i].word);
    return option_is_whole(self) ? json_integer((json_int_t)value) : value_of_number(value);
}

json_t *option_fetch(const option *self, const void *base, bool has_value)
{
    const void *field = (const char *)base + self->offset;
    if (option_is_numeric(self))
        return fetch_number(self, field, has_value);
    if (self->kind == OPTION_SWITCH)
        return json_string(switch_words[!*(const bool *)field]);
    if (self->kind == OPTION_WORD)
        return json_string(self->words[*(const int *)field]);
    if (self->kind == OPTION_MEMBER) {
        const member *chosen = *(const member *const *)field;
        return value_of_text(chosen ? chosen->name : NULL);
    }
    if (!self->repeats)
        return value_of_text(*(const char *const *)field);
    char **texts = *(char **const *)field;
    g_autofree char *joined = texts && *texts ? g_strjoinv(" ", texts) : NULL;
    return value_of_text(joined);
}

bool option_group_has(const option_group *group, const char *name)
{
    const option *each = group->options;
    while (each->name && !g_str_equal(each->name, name))
        each++;
    return each->name;
}
