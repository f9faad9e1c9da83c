/* The files that one command reads and writes, so that no output replaces an input or another output.
 *
 * Two paths are the same file however they are spelt: through `..`, symbolic links or hard links, and whether
 * or not the file exists yet. Devices and pipes are left out, since writing to one replaces nothing. */
#pragma once

#include "support/fail.h"

typedef struct claims claims;

/* Begins with the running program as an input, and with standard output. */
claims *claims_new(void);
void claims_free(claims *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(claims, claims_free)

/* Each fails if it conflicts with an earlier claim. A NULL path claims nothing. `flag` names the option that
 * asks for the output, without its dashes, and is borrowed. */
bool claims_read(claims *self, const char *path, GError **error);
bool claims_write(claims *self, const char *path, const char *flag, GError **error);

/* For an output that may replace its earlier self when that is an input, as a checkpoint does. */
bool claims_update(claims *self, const char *path, const char *flag, GError **error);
