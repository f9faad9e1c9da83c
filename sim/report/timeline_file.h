/* Writes a timeline as a figure, or in the Trace Event format that Perfetto and Chrome read. */
#pragma once

#include "virtual/timeline.h"

/* A path ending in .json gets Trace Event JSON, and one in .svg, .png or .pdf a figure. */
bool timeline_check_path(const char *path, GError **error);
bool timeline_write(const timeline *self, const char *path, GError **error);
