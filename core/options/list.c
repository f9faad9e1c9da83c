#include "options/list.h"

#include <string.h>

static void clear_placed(void *element)
{
    placed_option *placed = element;
    if (placed->owned)
        g_free((void *)placed->option);
}

static option *append_copy(GArray *list, option copied, size_t base_offset, const char *title)
{
    option *copy = g_memdup2(&copied, sizeof copied);
    g_array_append_vals(list, &(placed_option){copy, base_offset, title, true}, 1);
    return copy;
}

static const char *joined(const char *first, const char *separator, const char *second)
{
    g_autofree char *text = g_strconcat(first, separator, second, NULL);
    return g_intern_string(text);
}

/* A flag that several members have is listed once, as the first declares it. */
static void append_flags(GArray *list, const option *chooser, size_t choice_offset, const char *title)
{
    guint first = list->len;
    for (const member *const *each = chooser->family->members; *each; each++)
        for (const gradlab_flag *flag = (*each)->flags; flag && flag->name; flag++) {
            guint known = first;
            while (known < list->len &&
                   strcmp(g_array_index(list, placed_option, known).option->flag, flag->name) != 0)
                known++;
            if (known < list->len)
                continue;
            option *made = append_copy(list, option_of_flag(flag),
                                       choice_offset + offsetof(member_choice, settings), title);
            made->chooser = chooser;
            made->flag = flag->name;
            if (chooser->prefix) {
                made->name = joined(chooser->prefix, "", flag->name);
                made->field = NULL;
            }
        }
}

/* Each subject's flags are listed with its own help and defaults, unless it shares its table with the one
 * before. */
static void append_subjects(GArray *list, const option_section *section, const family *subjects)
{
    guint first = list->len;
    for (const member *const *each = subjects->members; *each; each++) {
        if (each > subjects->members && each[-1]->flags == (*each)->flags) {
            for (guint i = first; i < list->len; i++) {
                option *shared = (option *)g_array_index(list, placed_option, i).option;
                shared->subjects = joined(shared->subjects, " ", (*each)->name);
            }
            continue;
        }
        first = list->len;
        for (const gradlab_flag *flag = (*each)->flags; flag && flag->name; flag++) {
            option *made =
                append_copy(list, option_of_flag(flag), section->offset + offsetof(member_choice, settings),
                            section->group->title);
            made->subjects = (*each)->name;
            made->flag = flag->name;
        }
    }
}

void options_append(GArray *list, const option_section *sections, family_opener *open)
{
    for (; sections && sections->group; sections++) {
        const char *title = sections->group->title;
        if (sections->subjects)
            append_subjects(list, sections, open ? open(sections->subjects) : sections->subjects);
        for (const option *each = sections->group->options; each && each->name; each++) {
            option opened = *each;
            opened.family = open ? open(each->family) : each->family;
            opened.read_by = open ? open(each->read_by) : each->read_by;
            const option *listed = each;
            if (opened.family == each->family && opened.read_by == each->read_by)
                g_array_append_vals(list, &(placed_option){each, sections->offset, title}, 1);
            else
                listed = append_copy(list, opened, sections->offset, title);
            if (each->chooses)
                append_flags(list, listed, sections->offset + each->offset, title);
        }
    }
}

GArray *options_list(const option_section *sections, family_opener *open)
{
    GArray *list = g_array_new(false, false, sizeof(placed_option));
    g_array_set_clear_func(list, clear_placed);
    options_append(list, sections, open);
    return list;
}

const option *options_find(const GArray *list, const char *name, const member *subject, GError **error)
{
    g_autoptr(GString) others = g_string_new(NULL);
    OPTIONS_FOREACH (each, list) {
        if (strcmp(each->option->name, name) != 0)
            continue;
        if (option_applies(each->option, subject))
            return each->option;
        g_autofree char *subjects = option_subjects(each->option);
        g_string_append_printf(others, " %s", subjects);
        if (each->option->why_only)
            g_string_append_printf(others, "; %s", each->option->why_only);
    }
    if (others->len) {
        fail_input(error, "--%s does not apply to %s, only to:%s", name, subject->name, others->str);
        return NULL;
    }
    g_autoptr(GPtrArray) flags = g_ptr_array_new_null_terminated(1, g_free, true);
    OPTIONS_FOREACH (each, list)
        if (option_applies(each->option, subject))
            g_ptr_array_add(flags, g_strconcat("--", each->option->name, NULL));
    g_autofree char *flag = g_strconcat("--", name, NULL);
    fail_unknown(error, "option", flag, (const char *const *)flags->pdata);
    return NULL;
}

/* The chosen member's own declaration of the flag that the option stands for, or NULL. */
static const gradlab_flag *chosen_flag(const placed_option *placed, const void *settings)
{
    const char *storage = (const char *)settings + placed->base_offset;
    const member *chosen = ((const member_choice *)(storage - offsetof(member_choice, settings)))->member;
    return chosen ? member_flag(chosen, placed->option->flag) : NULL;
}

bool options_is_unchosen(const placed_option *placed, const void *settings)
{
    return placed->option->chooser && !chosen_flag(placed, settings);
}

static option as_declared(const option *listed, const gradlab_flag *flag)
{
    option own = option_of_flag(flag);
    own.name = listed->name;
    return own;
}

enum { MOST_PRESETS = 8 };

typedef struct {
    const member *subject;
    const json_t *given;
    const char *presets[MOST_PRESETS]; /* of the subject and the members chosen so far */
    int preset_count;
    option_setter *set;
    void *context;
} filling;

static const char *preset_for(const filling *self, const option *of)
{
    if (of->rival && json_object_get(self->given, of->rival))
        return NULL;
    for (int i = self->preset_count - 1; i >= 0; i--) {
        const char *preset = assignments_find(self->presets[i], of->name);
        if (preset || (of->rival && assignments_find(self->presets[i], of->rival)))
            return preset;
    }
    return of->preset_of ? option_preset(of, self->subject) : of->preset;
}

static bool fill_one(filling *self, const placed_option *placed, void *settings, GError **error)
{
    const option *of = placed->option;
    const json_t *given = json_object_get(self->given, of->name);
    void *base = (char *)settings + placed->base_offset;
    const gradlab_flag *flag = of->chooser ? chosen_flag(placed, settings) : NULL;
    /* Nobody reads it, but a wrong value is still refused. */
    if (of->chooser && !flag)
        return !given || self->set(of, given, NULL, &(&(member_choice){0})->settings, self->context, error);
    const option own = flag ? as_declared(of, flag) : *of;
    option_unset(&own, base);
    if (!self->set(&own, given, preset_for(self, &own), base, self->context, error))
        return false;
    const member *chosen = of->chooses ? ((member_choice *)((char *)base + of->offset))->member : NULL;
    if (chosen && chosen->presets && self->preset_count < MOST_PRESETS)
        self->presets[self->preset_count++] = chosen->presets;
    return true;
}

bool options_fill(const GArray *list, const member *subject, const json_t *given, void *settings,
                  option_setter *set, void *context, GError **error)
{
    filling self = {subject, given, {subject ? subject->presets : NULL}, 1, set, context};
    /* First, since options for different subjects may share a field. Members' flags are left alone: those of
     * others lie where the chosen one has fields of its own. */
    OPTIONS_FOREACH (each, list)
        if (each->base_offset != OPTIONS_ELSEWHERE && !each->option->flag &&
            !option_applies(each->option, subject))
            option_unset(each->option, (char *)settings + each->base_offset);
    /* Members are chosen before the options that they may have presets for. */
    for (int choosing = 1; choosing >= 0; choosing--)
        OPTIONS_FOREACH (each, list)
            if (each->base_offset != OPTIONS_ELSEWHERE && each->option->chooses == choosing &&
                option_applies(each->option, subject) && !fill_one(&self, each, settings, error))
                return false;
    return true;
}

json_t *options_fetch(const placed_option *placed, const member *subject, const json_t *given,
                      const void *settings)
{
    const option *of = placed->option;
    const void *base = (const char *)settings + placed->base_offset;
    if (!of->chooser)
        return option_fetch(of, base, given || (!of->rival && option_preset(of, subject)));
    const gradlab_flag *flag = chosen_flag(placed, settings);
    if (flag) {
        const option own = as_declared(of, flag);
        return option_fetch(&own, base, given || own.preset);
    }
    member_choice unread = {0};
    return given && option_store(of, subject, json_string_value(given), &unread.settings, NULL)
               ? option_fetch(of, &unread.settings, true)
               : json_null();
}
