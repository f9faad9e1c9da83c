/* The flags that members declare, as options. */
#include "options/option.h"

#include <string.h>

option option_of_flag(const gradlab_flag *flag)
{
    static const option_kind kinds[] = {
        [GRADLAB_NUMBER] = OPTION_NUMBER, [GRADLAB_INTEGER] = OPTION_INT,
        [GRADLAB_SWITCH] = OPTION_SWITCH, [GRADLAB_WORD] = OPTION_WORD,
        [GRADLAB_TEXT] = OPTION_TEXT,     [GRADLAB_FILE] = OPTION_INPUT,
        [GRADLAB_SIZE] = OPTION_SIZE,     [GRADLAB_BANDWIDTH] = OPTION_BANDWIDTH,
        [GRADLAB_TIME] = OPTION_TIME,     [GRADLAB_SPEED] = OPTION_SPEED};
    return (option){.name = flag->name,
                    .kind = kinds[flag->kind],
                    .offset = flag->offset,
                    .help = flag->help ? flag->help : "",
                    .placeholder = flag->placeholder,
                    .field = flag->field,
                    .preset = flag->preset,
                    .required = flag->required,
                    .least = flag->least,
                    .most = flag->most,
                    .positive = flag->positive,
                    .specials = {{flag->special_word, flag->special_value}},
                    .words = flag->words,
                    .splits = flag->kind == GRADLAB_TEXT,
                    .shapes_data = flag->shapes_data,
                    .headed = flag->headed};
}

const char *assignments_find(const char *assignments, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = assignments ? assignments : ""; *at;
         at += strcspn(at, " "), at += strspn(at, " ")) {
        if (strncmp(at, name, length) != 0 || at[length] != '=')
            continue;
        g_autofree char *value = g_strndup(at + length + 1, strcspn(at + length + 1, " "));
        return g_intern_string(value);
    }
    return NULL;
}

static void assign(member_choice *chosen, const char *assignments, bool with_presets)
{
    for (const gradlab_flag *flag = ((const member *)chosen->member)->flags; flag && flag->name; flag++) {
        option own = option_of_flag(flag);
        const char *text = assignments_find(assignments, flag->name);
        g_autoptr(GError) error = NULL;
        if (with_presets)
            option_unset(&own, &chosen->settings);
        if (text || (with_presets && flag->preset))
            option_store(&own, NULL, text ? text : flag->preset, &chosen->settings, &error);
        g_assert_no_error(error);
    }
}

member_choice choice_of(const void *descriptor, const char *assignments)
{
    member_choice made = {descriptor};
    assign(&made, assignments, true);
    return made;
}

void choice_assign(member_choice *chosen, const char *assignments)
{
    assign(chosen, assignments, false);
}
