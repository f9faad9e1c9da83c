#include "report/plot.h"

#include "lab/store/files.h"
#include "lab/store/shipped.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

/* 144 dots an inch: enough for a screen. Print takes SVG or PDF. */
static const double PIXELS_PER_POINT = 2;

struct plot {
    char *script;
    double width_pt, height_pt;
    GString *variables;
    GHashTable *blocks; /* name to GString */
    GPtrArray *outputs;
};

static void free_block(void *block)
{
    g_string_free(block, TRUE);
}

plot *plot_new(const char *script, double width_pt, double height_pt)
{
    plot *self = g_new(plot, 1);
    *self = (plot){.script = g_strdup(script),
                   .width_pt = ceil(width_pt),
                   .height_pt = ceil(height_pt),
                   .variables = g_string_new(NULL),
                   .blocks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_block),
                   .outputs = g_ptr_array_new_with_free_func(g_free)};
    return self;
}

void plot_free(plot *self)
{
    g_free(self->script);
    g_string_free(self->variables, TRUE);
    g_hash_table_unref(self->blocks);
    g_ptr_array_unref(self->outputs);
    g_free(self);
}

/* Gnuplot expands backticks and @macros before it parses a line, so only letters and digits go as they are.
 * An escape that starts with 0 takes four digits. */
static void append_quoted(GString *out, const char *bytes)
{
    g_string_append_c(out, '"');
    for (; *bytes; bytes++) {
        if (g_ascii_isalnum(*bytes) || *bytes == ' ')
            g_string_append_c(out, *bytes);
        else
            g_string_append_printf(out, "\\0%03o", (unsigned char)*bytes);
    }
    g_string_append_c(out, '"');
}

static void append_text(GString *out, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autoptr(GString) line = g_string_new(valid);
    for (char *each = line->str; *each; each++)
        if (g_ascii_iscntrl(*each))
            *each = ' ';
    /* The SVG driver takes "&#" for a character reference; a word joiner between the two is invisible. */
    g_string_replace(line, "&#", "&\u2060#", 0);
    append_quoted(out, line->str);
}

static void append_number(GString *out, double value)
{
    if (isfinite(value))
        g_string_append_printf(out, "%.12g", value);
    else
        g_string_append(out, "NaN");
}

void plot_number(plot *self, const char *name, double value)
{
    g_string_append_printf(self->variables, "%s = ", name);
    append_number(self->variables, value);
    g_string_append_c(self->variables, '\n');
}

void plot_text(plot *self, const char *name, const char *text)
{
    g_string_append_printf(self->variables, "%s = ", name);
    append_text(self->variables, text);
    g_string_append_c(self->variables, '\n');
}

/* Gnuplot has no empty arrays. */
static void declare_array(plot *self, const char *name, size_t count)
{
    g_string_append_printf(self->variables, "array %s[%zu]\n", name, MAX(count, 1));
}

void plot_numbers(plot *self, const char *name, const double *values, size_t count)
{
    declare_array(self, name, count);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *element = g_strdup_printf("%s[%zu]", name, i + 1);
        plot_number(self, element, values[i]);
    }
}

void plot_texts(plot *self, const char *name, const char *const *texts, size_t count)
{
    declare_array(self, name, count);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *element = g_strdup_printf("%s[%zu]", name, i + 1);
        plot_text(self, element, texts[i]);
    }
}

void plot_row(plot *self, const char *name, const double *values, size_t count)
{
    GString *block = g_hash_table_lookup(self->blocks, name);
    if (!block)
        g_hash_table_insert(self->blocks, g_strdup(name), block = g_string_new(NULL));
    for (size_t i = 0; i < count; i++) {
        append_number(block, values[i]);
        g_string_append_c(block, ' ');
    }
    g_string_append(block, count ? "\n" : "\n\n");
}

bool plot_output(plot *self, const char *path, GError **error)
{
    if (!g_str_has_suffix(path, ".svg") && !g_str_has_suffix(path, ".png") && !g_str_has_suffix(path, ".pdf"))
        return fail_input(error, "cannot draw '%s': a figure's name ends with .svg, .png or .pdf", path);
    g_ptr_array_add(self->outputs, g_strdup(path));
    return true;
}

bool plot_available(void)
{
    g_autofree char *program = g_find_program_in_path("gnuplot");
    return program != NULL;
}

/* The scales make text, lines, dashes and points the same size in all three formats. */
static void append_terminal(GString *out, const plot *self, const char *path)
{
    double scale = PIXELS_PER_POINT;
    if (g_str_has_suffix(path, ".svg"))
        g_string_append_printf(out, "set terminal svg size %g,%g", self->width_pt, self->height_pt);
    else if (g_str_has_suffix(path, ".png"))
        g_string_append_printf(
            out, "set terminal pngcairo size %.0f,%.0f fontscale %g linewidth %g pointscale %g dashlength 2",
            scale * self->width_pt, scale * self->height_pt, 0.75 * scale, scale, 1.5 * scale);
    else
        g_string_append_printf(
            out,
            "set terminal pdfcairo size %gin,%gin fontscale 0.72 linewidth 2 pointscale 1.5 dashlength 2",
            self->width_pt / 72, self->height_pt / 72);
    g_string_append(out, " noenhanced font 'sans-serif,10' background 'white'\n");
}

static void append_load(GString *out, const char *script)
{
    g_autofree char *relative = g_strdup_printf("plots/%s.gp", script);
    g_autofree char *shipped = shipped_path(relative);
    g_autofree char *absolute = g_canonicalize_filename(shipped, NULL);
    g_string_append(out, "load ");
    append_quoted(out, absolute);
    g_string_append_c(out, '\n');
}

static void append_block(void *name, void *block, void *out)
{
    g_string_append_printf(out, "$%s << END\n%sEND\n", (char *)name, ((GString *)block)->str);
}

/* Gnuplot writes every figure to its standard output, and `divider` after each, so it never sees a user's
 * path. `targets` receives where each belongs. */
static void append_plot(GString *out, const plot *self, const char *divider, GPtrArray *targets)
{
    for (guint i = 0; i < self->outputs->len; i++) {
        g_string_append(out, "reset\nset encoding utf8\n");
        g_string_append_len(out, self->variables->str, self->variables->len);
        if (i == 0)
            g_hash_table_foreach(self->blocks, append_block, out);
        append_terminal(out, self, self->outputs->pdata[i]);
        append_load(out, "style");
        append_load(out, self->script);
        /* Some formats end only when their terminal is left. */
        g_string_append_printf(out, "set terminal unknown\nset print '-'\nprint '%s'\nunset print\n",
                               divider);
        g_ptr_array_add(targets, self->outputs->pdata[i]);
    }
}

typedef struct {
    int commands, figures;
} gnuplot_files;

static void set_up_gnuplot(void *context)
{
    const gnuplot_files *files = context;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(files->commands, STDIN_FILENO);
    dup2(files->figures, STDOUT_FILENO);
}

/* What gnuplot printed, or NULL. Its files have no names, so even kill -9 leaves nothing behind. */
static GMappedFile *run_gnuplot(const GString *commands, GError **error)
{
    gnuplot_files files = {memfd_create("commands", MFD_CLOEXEC), memfd_create("figures", MFD_CLOEXEC)};
    g_autofree char *complaint = NULL;
    char *arguments[] = {"gnuplot", "--default-settings", "/dev/stdin", NULL};
    int status = 0;
    bool ran = ((files.figures >= 0 && dprintf(files.commands, "%s", commands->str) >= 0) ||
                fail_system(error, "cannot hand gnuplot its commands: %s", g_strerror(errno))) &&
               g_spawn_sync(NULL, arguments, NULL, G_SPAWN_SEARCH_PATH, set_up_gnuplot, &files, NULL,
                            &complaint, &status, error) &&
               (status == 0 || fail_system(error, "gnuplot failed: %s", g_strstrip(complaint)));
    GMappedFile *printed = ran ? g_mapped_file_new_from_fd(files.figures, false, error) : NULL;
    close(files.commands);
    close(files.figures);
    return printed;
}

/* Half of gnuplot's SVG is empty groups, and its titles would show as tooltips. */
static char *without_filler(const char *svg)
{
    g_autoptr(GRegex) filler =
        g_regex_new("<g [^>]*>\\s*</g>\\s*|<(title|desc)>[^<]*</\\1>|\t| stroke-linecap=\"butt\" "
                    "stroke-linejoin=\"miter\"",
                    G_REGEX_RAW, 0, NULL);
    return g_regex_replace_literal(filler, svg, -1, 0, "", 0, NULL);
}

static bool deliver(const char *contents, size_t size_bytes, const char *target, GError **error)
{
    if (!g_str_has_suffix(target, ".svg"))
        return files_write(target, contents, size_bytes, error);
    g_autofree char *svg = g_strndup(contents, size_bytes), *lean = without_filler(svg);
    return files_write(target, lean, strlen(lean), error);
}

bool plot_draw(plot *const *plots, size_t count, GError **error)
{
    if (!plot_available())
        return fail_system(error, "drawing needs gnuplot, which is not on the PATH (Debian: gnuplot-nox)");
    g_autofree char *divider = g_uuid_string_random();
    g_autoptr(GString) commands = g_string_new(NULL);
    g_autoptr(GPtrArray) targets = g_ptr_array_new();
    for (size_t i = 0; i < count; i++)
        append_plot(commands, plots[i], divider, targets);
    g_autoptr(GMappedFile) printed = run_gnuplot(commands, error);
    if (!printed)
        return false;
    g_autofree char *ending = g_strconcat(divider, "\n", NULL);
    const char *all = g_mapped_file_get_contents(printed);
    for (size_t i = 0, start = 0; i < targets->len; i++) {
        const char *end =
            all ? memmem(all + start, g_mapped_file_get_length(printed) - start, ending, strlen(ending))
                : NULL;
        /* Gnuplot succeeds even where it could not write. */
        if (!end)
            return fail_system(error, "gnuplot could not finish a figure; is there a limit on file size?");
        if (!deliver(all + start, end - all - start, targets->pdata[i], error))
            return false;
        start = end - all + strlen(ending);
    }
    return true;
}
