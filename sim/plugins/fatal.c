#include "plugins/fatal.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum { MOST_FRAMES = 64, SIGNAL_STACK_BYTES = 1 << 16 };

typedef struct watched {
    char *label;
    const void *base;
    struct watched *next;
} watched;

static struct {
    int descriptor;
    const char *before, *after;
    void (*abandon)(int status);
    watched *libraries;
    atomic_flag reporting;
} fatal = {STDERR_FILENO, "", "\n", .reporting = ATOMIC_FLAG_INIT};

/* Allocates nothing, since the heap may be what is broken. It writes once, so that the messages of several
 * processes do not mix. Of several threads, the first ends the process. */
static void report(const char *const *parts)
{
    while (atomic_flag_test_and_set(&fatal.reporting))
        pause();
    char message[2048] = "";
    g_strlcat(message, fatal.before, sizeof message);
    for (; *parts; parts++)
        g_strlcat(message, *parts, sizeof message - strlen(fatal.after));
    g_strlcat(message, fatal.after, sizeof message);
    G_GNUC_UNUSED ssize_t written = write(fatal.descriptor, message, strlen(message));
}

static void on_misuse(G_GNUC_UNUSED const char *domain, G_GNUC_UNUSED GLogLevelFlags level,
                      const char *message, G_GNUC_UNUSED void *context)
{
    report((const char *const[]){message, NULL});
    if (fatal.abandon)
        fatal.abandon(FAULT_INPUT);
    _exit(FAULT_INPUT);
}

void fatal_report_to(int descriptor, const char *before, const char *after)
{
    fatal.descriptor = descriptor;
    fatal.before = before;
    fatal.after = after;
    g_log_set_handler(MISUSE_LOG_DOMAIN, G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL, on_misuse, NULL);
}

void fatal_end_with(void (*abandon)(int status))
{
    fatal.abandon = abandon;
}

/* The watched library that is innermost on the stack, or NULL. */
static const watched *culprit(void)
{
    void *frames[MOST_FRAMES];
    for (int i = 0, count = backtrace(frames, MOST_FRAMES); i < count; i++) {
        Dl_info frame;
        for (const watched *each = dladdr(frames[i], &frame) ? fatal.libraries : NULL; each;
             each = each->next)
            if (each->base == frame.dli_fbase)
                return each;
    }
    return NULL;
}

static void on_crash(int number)
{
    const watched *guilty = culprit();
    const char *cause = sigdescr_np(number);
    if (guilty)
        report((const char *const[]){"the plug-in ", guilty->label, " crashed (", cause, ")", NULL});
    else
        report((const char *const[]){"the run crashed (", cause, ") with the plug-in ",
                                     fatal.libraries->label, fatal.libraries->next ? " and others" : "",
                                     " loaded", NULL});
    _exit(FAULT_SYSTEM);
}

static void catch_crashes(void)
{
    /* The first call loads the unwinder, which a handler must not. */
    backtrace(&(void *){NULL}, 1);
    /* So that a stack that has overflowed is reported too. */
    static char stack[SIGNAL_STACK_BYTES];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    const struct sigaction action = {.sa_handler = on_crash, .sa_flags = SA_ONSTACK};
    const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
    for (size_t i = 0; i < G_N_ELEMENTS(crashes); i++)
        sigaction(crashes[i], &action, NULL);
}

void fatal_watch_library(const char *label, const void *address)
{
    Dl_info library;
    if (!dladdr(address, &library))
        return;
    for (const watched *each = fatal.libraries; each; each = each->next)
        if (each->base == library.dli_fbase)
            return;
    fatal.libraries =
        g_memdup2(&(watched){g_strdup(label), library.dli_fbase, fatal.libraries}, sizeof(watched));
    if (!fatal.libraries->next)
        catch_crashes();
}
