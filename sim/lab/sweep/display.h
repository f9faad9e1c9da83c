/* Prints a sweep's rows in order, each as soon as it and all before it have finished. */
#pragma once

#include "lab/plan.h"
#include "lab/store/row_formats.h"

typedef struct display display;

/* `trials` are those of the plan that will be shown. Both are borrowed. */
display *display_new(const plan *runs, const GPtrArray *trials, rows_format format);

/* `records` has a text, or NULL as yet, for each trial of the plan. The `last` call prints all that remain.
 */
void display_update(display *self, const GPtrArray *records, bool last);
void display_end(display *self);
