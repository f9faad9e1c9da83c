#include "support/fail.h"

void misuse_in(const char *call, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *rest = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_log(MISUSE_LOG_DOMAIN, G_LOG_LEVEL_ERROR, "%s %s", call, rest);
    g_abort();
}
