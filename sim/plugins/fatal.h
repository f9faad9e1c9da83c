/* Ends the process with a message when users' code cannot go on: after a misuse of the public API
 * (support/fail.h), or a crash while one of their libraries is loaded. Neither can return an error, since
 * users' own frames lie in the way. */
#pragma once

#include "support/fail.h"

/* From now on the message is written to that file descriptor, between those texts, which are borrowed. The
 * process then exits with the fault as its status. */
void fatal_report_to(int descriptor, const char *before, const char *after);

/* Optional: called with that status in place of exiting, after a misuse, to end the other processes too. */
void fatal_end_with(void (*abandon)(int status));

/* Has a crash blamed on the library that holds `address`, if its code is on the stack. */
void fatal_watch_library(const char *label, const void *address);
