/* Which of the platform's options a run does not read. */
#pragma once

#include "lab/study.h"

/* What a run asks of its platform. */
typedef struct {
    int ranks;
    bool computes;       /* so that the machines' speeds count */
    bool sends_no_bytes; /* in its messages, so that bandwidths do not count */
    bool draws;          /* random numbers of its own, so that the seed counts */
    /* On real machines the platform only guides choices: those of a collective's algorithm or pieces, which
     * all of it may change, and others, which read the options named in `consults`. */
    bool chooses_collectives;
    const char *consults;
} platform_use;

/* For `why_idle`: why the option, which may also be the seed, has no effect on this platform; or NULL. */
const char *platform_why_idle(const trial *run, const platform_settings *platform, platform_use use,
                              const char *name);
