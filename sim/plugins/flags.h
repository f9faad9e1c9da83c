/* Checks the flags that a member declares, and the options that it names. A message speaks of the member as
 * "it". */
#pragma once

#include "support/family.h"

typedef struct {
    GHashTable *options; /* the set of names of gradlab's own */
    const family *const *families;
    size_t family_count;
} taken_names;

/* `own` is the family, among those of `taken`, that the member is about to join. */
bool flags_check(const member *added, const family *own, const taken_names *taken, GError **error);

/* Whether a member or a flag can have that name on a command line, in a list and in a file's name. */
bool name_check(const char *name, GError **error);
/* Whether a flag or a metric can have that field in a row, beside the results. */
bool field_check(const char *field, GError **error);
