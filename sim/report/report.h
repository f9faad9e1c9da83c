/* Figures, tables, findings and report.html, made from a results folder's stored files alone. The format of
 * the declarations is in docs/reports.md.
 *
 * Where the manifest declares no figures, default ones are drawn: the curves if there are any, and the main
 * result against the axes. */
#pragma once

#include "support/fail.h"

#include <jansson.h>

/* Checks the "figures", "tables" and "findings" of an experiment, before anything is run. Field names can
 * only be checked against results, so report_write does that. */
bool report_check(const json_t *experiment, GError **error);

typedef struct {
    bool pdf;       /* beside SVG and PNG */
    GString *text;  /* optional: receives the findings and tables, laid out for a terminal */
    GString *notes; /* optional: receives lines for standard error, such as that gnuplot is missing */
} report_request;

/* Reads the results folder `stored` and writes report.html and figures/ into the folder `into`. A missing
 * gnuplot is a note, not a failure. It is a folder_reporter, and `request` is a report_request. */
bool report_write(const char *stored, const char *into, const void *request, GError **error);

/* Writes FOLDER/index.html, which lists each results folder directly inside FOLDER. */
bool report_write_index(const char *folder, GError **error);
