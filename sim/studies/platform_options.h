/* The platform's options, for a study whose settings hold a platform_settings. */
#pragma once

#include "lab/study.h"

extern const option_group platform_options;

/* For `prepare`: loads the named platform or file beneath the options that the user gave, takes its speed for
 * the trial's subject, fills in defaults and refuses what contradicts itself. On an XML platform the latency,
 * bandwidth and speed become NAN, since only a run can tell them. */
bool platform_prepare(trial *run, platform_settings *platform, GError **error);
