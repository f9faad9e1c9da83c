/* The values that a setting sweeps: lists (2,4,8), ranges (8..64MiB:x4, 0..4:+1, 1..5) and `all`. */
#pragma once

#include "options/option.h"

enum { MOST_RUNS = 100000 };

/* An array with the text of each value, which option_store has yet to judge. `setting` is text, a number, a
 * boolean or an array of them. For an option that repeats, each value is an array of texts: an array of texts
 * is then one value, and an array of arrays is a sweep. */
json_t *values_expand(const option *of, const member *subject, const json_t *setting, GError **error);
