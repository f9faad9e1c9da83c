#pragma once

#include <glib.h>
#include <jansson.h>
#include <math.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* A number that is not finite, and NULL text, become null. */
static inline json_t *value_of_number(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

static inline json_t *value_of_text(const char *text)
{
    if (!text)
        return json_null();
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}
