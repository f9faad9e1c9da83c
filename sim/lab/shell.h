/* Command lines for a user to run. */
#pragma once

#include <jansson.h>

/* The words, which end with NULL, and then a flag for each setting's text or texts, quoted where a shell
 * needs it. If there are words, the plug-ins in use follow them. The caller frees it. */
char *shell_command(const char *const *words, const json_t *settings);
