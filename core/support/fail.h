/* Errors travel as GError. The code says whose fault it is, and the command line turns it into the exit
 * status. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define FAULT_DOMAIN g_quark_from_static_string("gradlab")
typedef enum { FAULT_SYSTEM = 1, FAULT_INPUT = 2 } fault;

/* Each sets the error and is false, so that a caller can `return fail_input(error, ...)`. A message is one
 * sentence in lower case without a full stop, and says what would be right. */
#define fail_input(error, ...) (g_set_error(error, FAULT_DOMAIN, FAULT_INPUT, __VA_ARGS__), fail_result())
#define fail_system(error, ...) (g_set_error(error, FAULT_DOMAIN, FAULT_SYSTEM, __VA_ARGS__), fail_result())
#define fail_at(error, file, line, format, ...)                                                              \
    fail_input(error, "%s:%zu: " format, file, (size_t)(line), ##__VA_ARGS__)

/* Ends the run, because the public call that this stands in was used wrongly. The message goes on from the
 * call's name, as in "was given no tensor". */
#define misuse(format, ...) g_error("%s " format, __func__, ##__VA_ARGS__)

static inline bool fail_result(void)
{
    return false;
}
