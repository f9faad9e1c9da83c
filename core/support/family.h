/* A family is one list of const descriptors, chosen by name at run time. The list feeds help, validation,
 * `gradlab list` and the tests, so a new member is one file and one line. */
#pragma once

#include "gradlab/member.h"
#include "support/fail.h"

typedef gradlab_member member;

/* A member, with the values of its flags. */
typedef struct {
    const void *member;
    union {
        char bytes[GRADLAB_MOST_SETTINGS_BYTES];
        double aligned;
    } settings;
} member_choice;

typedef struct {
    const char *noun;             /* what one member is called in messages: "priority" */
    const member *const *members; /* ends with NULL */
} family;

/* Defines the family `list` from an X-macro that names descriptors of `type`. */
#define FAMILY(list, what, type, MEMBERS)                                                                    \
    extern const type MEMBERS(FAMILY_DECLARE) list##_end;                                                    \
    const family list = {what, (const member *const[]){MEMBERS(FAMILY_POINT) NULL}}
#define FAMILY_DECLARE(descriptor) descriptor,
#define FAMILY_POINT(descriptor) &(descriptor).about,

/* Whether the word is among those that spaces separate. NULL has none. */
bool words_include(const char *words, const char *word);

/* The member's own flag of that name, or NULL. */
const gradlab_flag *member_flag(const member *self, const char *name);

static inline bool member_reads(const member *self, const char *option_name)
{
    return words_include(self->reads, option_name) || member_flag(self, option_name);
}

/* The names of the members that read this option, as in "mf lda". The caller frees them. */
char *family_readers(const family *list, const char *option_name);

/* Whether only members other than the chosen one read the option. */
bool family_ignores(const family *list, const member *chosen, const char *option_name);

/* The descriptor of that name in any letter case, or NULL with an error that offers the nearest names. */
const void *family_find(const family *list, const char *name, GError **error);

/* Fails with "unknown NOUN 'NAME'", offering the nearest of `valid` (which ends with NULL). */
bool fail_unknown(GError **error, const char *noun, const char *name, const char *const *valid);
