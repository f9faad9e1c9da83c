/* --plugin, which every command takes. It is dealt with before the other flags, since a plug-in brings flags
 * of its own. */
#pragma once

#include "cli/command.h"
#include "lab/sweep/experiment.h"

/* For help and completion. */
extern const option_group plugin_options;

/* Loads the plug-ins that the words name, and removes those flags from them. With `leading`, only the flags
 * that come before any other word. */
bool plugin_flags_take(const invocation *call, char **words, bool leading, GError **error);

/* Loads those that the experiment's file names. */
bool plugin_flags_of_experiment(const invocation *call, const experiment *of, GError **error);
