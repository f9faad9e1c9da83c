/* All the options of a command: those of its sections, and the flags of the members that it can choose. */
#pragma once

#include "options/option.h"

/* An option, and where its group's struct lies. */
typedef struct {
    const option *option;
    size_t base_offset; /* or OPTIONS_ELSEWHERE */
    const char *title;  /* of its group */
    bool owned;         /* by the list */
} placed_option;

/* For an option whose field is not in the settings. */
#define OPTIONS_ELSEWHERE SIZE_MAX

/* Gives a family with any further members that this process knows. */
typedef const family *family_opener(const family *built_in);

/* The placed_option of every option in the sections, in order. `open` may be NULL. */
GArray *options_list(const option_section *sections, family_opener *open);
void options_append(GArray *list, const option_section *sections, family_opener *open);

#define OPTIONS_FOREACH(each, list)                                                                          \
    for (const placed_option *(each) = (const void *)(list)->data,                                           \
                             *each##_end = (list)->len ? (each) + (list)->len : (each);                      \
         (each) != each##_end; (each)++)

/* The option of that name that the subject takes, or NULL with an error that offers the nearest. */
const option *options_find(const GArray *list, const char *name, const member *subject, GError **error);

/* Stores what was `given`, or else the `preset`, or else nothing. Either may be NULL. */
typedef bool option_setter(const option *of, const json_t *given, const char *preset, void *base,
                           void *context, GError **error);

/* Fills the settings, whose subject's member_choice it leaves to the caller to point at the subject. `given`
 * has the user's texts by option. A default comes from the `presets` of the last chosen member that has one,
 * then from the subject's, and then from the option or the chosen member's flag. */
bool options_fill(const GArray *list, const member *subject, const json_t *given, void *settings,
                  option_setter *set, void *context, GError **error);

/* Whether the option stands for a flag that the chosen member does not have. */
bool options_is_unchosen(const placed_option *placed, const void *settings);

/* The value in filled settings, as rows show it. `given` is the user's text for it, or NULL. */
json_t *options_fetch(const placed_option *placed, const member *subject, const json_t *given,
                      const void *settings);
