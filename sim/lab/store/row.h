/* Result rows and curve points are JSON objects, whose fields keep the order in which they were set. */
#pragma once

#include "support/json.h"

#include <stdbool.h>
#include <stdint.h>

void row_set_number(json_t *row, const char *field, double value);
void row_set_count(json_t *row, const char *field, int64_t value);
void row_set_text(json_t *row, const char *field, const char *text);

/* NULL, or NAN, where the field is absent or of another type. */
const char *row_text(const json_t *row, const char *field);
double row_number(const json_t *row, const char *field);

/* Whether the run diverged or stalled. */
bool row_failed(const json_t *row);

static inline bool value_is_scalar(const json_t *value)
{
    return !json_is_object(value) && !json_is_array(value);
}

/* JSON text that reads back exactly, with 0.1 written as 0.1 where it can be. The caller frees it. */
char *value_dump(const json_t *value, size_t flags);

/* Whether an array of strings holds this one. */
bool texts_contain(const json_t *texts, const char *text);
void texts_add_once(json_t *texts, const char *text);
