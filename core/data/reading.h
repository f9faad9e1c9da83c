/* What the readers share. */
#pragma once

#include "data/input.h"

/* Rows, ratings and documents are numbered with 32 bits, and sorted by GLib, which counts in ints. */
enum { MOST_ITEMS = 2000000000 };

#define add_note(notes, ...) g_ptr_array_add(notes, g_strdup_printf(__VA_ARGS__))

/* What a message calls the training data as a whole. `sources` ends with NULL. */
static inline const char *name_of_all(const char *const *sources)
{
    return sources[1] ? "the training files" : sources[0];
}

static inline const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}
