#include "report/page.h"

#include "lab/store/files.h"

#include <string.h>

#define SIGNATURE "<meta name=\"generator\" content=\"gradlab\">"

static const char STYLE[] =
    "body{font:16px/1.5 system-ui,sans-serif;color:#1c1c1c;background:#fff;max-width:58rem;margin:0 auto;"
    "padding:1rem 1rem 3rem;overflow-wrap:break-word}\n"
    "h1{font-size:1.7rem;line-height:1.2}\n"
    "h2{font-size:1.2rem;margin-top:2.2rem;border-bottom:1px solid #ddd}\n"
    "h3{font-size:1rem;margin:1.5rem 0 .4rem}\n"
    "a{color:#005a8e}\n"
    "li{margin:.3rem 0}\n"
    "figure{margin:1.5rem 0}\n"
    "img{display:block;max-width:100%}\n"
    ".question{font-size:1.15rem}\n"
    ".note,figcaption{color:#555;font-size:.9rem}\n"
    ".wide{overflow-x:auto}\n"
    "table{border-collapse:collapse;font-size:.9rem;font-variant-numeric:tabular-nums}\n"
    "td,th{padding:.25rem .6rem;text-align:right;white-space:nowrap;border-bottom:1px solid #e4e4e4}\n"
    "th{border-color:#888}\n"
    ".key{text-align:left}\n"
    "pre{background:#f4f4f4;padding:.7rem;white-space:pre-wrap}\n";

void page_printf(GString *page, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *markup = g_markup_vprintf_escaped(format, arguments);
    va_end(arguments);
    g_string_append(page, markup);
}

GString *page_begin(const char *title)
{
    GString *page = g_string_new("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                                 "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                                 "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                                 "img-src data: file: 'self'; "
                                 "style-src 'unsafe-inline'\">\n");
    g_string_append_printf(page, SIGNATURE "\n<style>\n%s</style>\n", STYLE);
    page_printf(page, "<title>%s</title>\n<h1>%s</h1>\n", title, title);
    return page;
}

void page_add_list(GString *page, const GPtrArray *sentences)
{
    page_printf(page, "<ul>\n");
    for (guint i = 0; i < sentences->len; i++)
        page_printf(page, "<li>%s</li>\n", (char *)sentences->pdata[i]);
    page_printf(page, "</ul>\n");
}

void page_add_table(GString *page, const report_table *table)
{
    if (*table->title)
        page_printf(page, "<h3>%s</h3>\n", table->title);
    page_printf(page, "<div class=\"wide\" tabindex=\"0\"><table>");
    for (size_t row = 0; row < table->rows; row++) {
        page_printf(page, "\n<tr>");
        for (size_t column = 0; column < table->columns; column++) {
            g_string_append_printf(page, "<t%c%s>", row ? 'd' : 'h',
                                   column < table->key_columns ? " class=\"key\"" : "");
            page_printf(page, "%s", table->cells[row * table->columns + column]);
        }
    }
    page_printf(page, "\n</table></div>\n");
    if (*table->note)
        page_printf(page, "<p class=\"note\">%s</p>\n", table->note);
}

bool page_write(GString *page, const char *folder, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_string_append(page, "</html>\n");
    return files_write(path, page->str, page->len, error);
}

bool page_check_replaceable(const char *folder, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL), *contents = NULL;
    if (!g_file_test(path, G_FILE_TEST_EXISTS) ||
        (g_file_get_contents(path, &contents, NULL, NULL) && strstr(contents, SIGNATURE)))
        return true;
    return fail_input(error, "gradlab did not write %s and will not replace it; move it away", path);
}
