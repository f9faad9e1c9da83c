/* Errors travel as GError. The code says whose fault it is, and the command line turns it into the exit
 * status. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define FAULT_DOMAIN g_quark_from_static_string("gradlab")
typedef enum {
    FAULT_SYSTEM = 1,
    FAULT_INPUT = 2,
    FAULT_MISUSE, /* of a run that `misuse` ended. It exits as bad input does, but no search passes over it */
} fault;

/* Each sets the error and is false, so that a caller can `return fail_input(error, ...)`. A message is one
 * sentence in lower case without a full stop, and says what would be right. */
#define fail_input(error, ...) (g_set_error(error, FAULT_DOMAIN, FAULT_INPUT, __VA_ARGS__), fail_result())
#define fail_system(error, ...) (g_set_error(error, FAULT_DOMAIN, FAULT_SYSTEM, __VA_ARGS__), fail_result())
#define fail_at(error, file, line, format, ...)                                                              \
    fail_input(error, "%s:%zu: " format, file, (size_t)(line), ##__VA_ARGS__)

/* Ends the run, because the public call that this stands in was used wrongly. The message goes on from the
 * call's name, as in "was given no tensor". It goes to GLib's log as a fatal error of this domain, whose
 * handler decides how the process ends. Any thread may call it. */
#define MISUSE_LOG_DOMAIN "gradlab-misuse"
#define misuse(...) misuse_in(__func__, __VA_ARGS__)
G_GNUC_NORETURN G_GNUC_PRINTF(2, 3)
    __attribute__((cold)) void misuse_in(const char *call, const char *format, ...);

/* The same for a member whose function returned something wrong. The message goes on from "the codec 'mine'".
 */
#define misuse_by(noun, name, format, ...) misuse_in("the " noun, "'%s' " format, name, ##__VA_ARGS__)

/* A misuse if the pointer is NULL. The message calls it by its name in the code. */
#define misuse_if_null(argument) misuse_if_null_in(__func__, argument)
#define misuse_if_null_in(call, argument) ((argument) ? (void)0 : misuse_in(call, "was given no " #argument))

static inline bool fail_result(void)
{
    return false;
}
