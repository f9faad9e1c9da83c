/* Functions that can pause. Each has its own stack, behind a guard, of which only the pages
 * that it touches take memory. A switch makes no system call. */
#pragma once

#include "support/fail.h"

typedef struct fiber fiber;

/* NULL where the system has no room for another stack. The body starts at the first resume. */
fiber *fiber_new(void (*body)(void *argument), void *argument, size_t stack_bytes, GError **error);

/* Runs the fiber until it pauses, or until it ends and the result is false. */
bool fiber_resume(fiber *self);

/* Called by the body: returns to whoever resumed it. */
void fiber_pause(fiber *self);

/* For a fiber that has ended or never started. */
void fiber_free(fiber *self);
