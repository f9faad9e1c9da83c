/* Figures of a calibration's rows. */
#pragma once

#include "lab/store/row.h"

/* Draws the rows' times, or their errors, against size. */
bool calibration_draw(const json_t *rows, bool residuals, const char *path, GError **error);
