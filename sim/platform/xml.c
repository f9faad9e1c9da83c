#include "platform/xml.h"

#include <glib.h>
#include <string.h>

/* Tags are found by a pattern, since a parser would not give back the text between them as it was. Comments
 * are matched so that nothing inside them is. */
#define TAG "<!--.*?(?:-->|$)|<(/?)([\\w:-]++)((?:[^<>\"']++|\"[^\"]*+\"|'[^']*+')*+)>"

typedef struct {
    gboolean in_config, dropping; /* the second lasts from a <prop> to its </prop> */
    enum { NO_ZONE_YET, OWN_ZONE, ADDED_ZONE } zone;
    GPtrArray *profiles, *folders; /* as the file names them */
} scan;

static void scan_clear(scan *self)
{
    g_ptr_array_unref(self->profiles);
    g_ptr_array_unref(self->folders);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(scan, scan_clear)

static void on_element(G_GNUC_UNUSED GMarkupParseContext *parser, const char *element,
                       const char **attributes, const char **values, void *context,
                       G_GNUC_UNUSED GError **error)
{
    static const char *const kept[] = {"path", "network/loopback-bw", "network/loopback-lat", NULL};
    scan *at = context;
    const char *id = "", *value = NULL;
    for (size_t i = 0; attributes[i]; i++) {
        if (g_str_equal(attributes[i], "file") || g_str_has_suffix(attributes[i], "_file"))
            g_ptr_array_add(at->profiles, g_strdup(values[i]));
        id = g_str_equal(attributes[i], "id") ? values[i] : id;
        value = g_str_equal(attributes[i], "value") ? values[i] : value;
    }
    if (!g_str_equal(element, "prop"))
        return;
    at->dropping = !g_strv_contains(kept, id);
    if (g_str_equal(id, "path") && value)
        g_ptr_array_add(at->folders, g_strdup(value));
}

static void read_attributes(scan *at, const char *tag)
{
    static const GMarkupParser reader = {.start_element = on_element};
    g_autofree char *valid = g_utf8_make_valid(tag, -1);
    g_autoptr(GMarkupParseContext) parser = g_markup_parse_context_new(&reader, 0, at, NULL);
    g_markup_parse_context_parse(parser, valid, -1, NULL);
}

static gboolean on_tag(const GMatchInfo *tag, GString *result, void *context)
{
    scan *at = context;
    g_autofree char *whole = g_match_info_fetch(tag, 0), *slash = g_match_info_fetch(tag, 1),
                    *name = g_match_info_fetch(tag, 2);
    gboolean is_prop = g_strcmp0(name, "prop") == 0;
    if (name && *name && !*slash && (is_prop || strstr(whole, "file")))
        read_attributes(at, whole);
    if (g_strcmp0(name, "config") == 0) {
        at->in_config = !*slash && !g_str_has_suffix(whole, "/>");
    } else if (is_prop && at->in_config && at->dropping) {
        g_strcanon(whole, "\n", ' ');
    } else if (g_strcmp0(name, "cluster") == 0 && at->zone == NO_ZONE_YET) {
        g_string_append(result, "<zone id='gradlab' routing='Full'>");
        at->zone = ADDED_ZONE;
    } else if (g_strcmp0(name, "platform") == 0 && at->zone == ADDED_ZONE) {
        g_string_append(result, "</zone>");
    } else if (at->zone == NO_ZONE_YET && (g_strcmp0(name, "zone") == 0 || g_strcmp0(name, "AS") == 0)) {
        at->zone = OWN_ZONE;
    }
    g_string_append(result, whole);
    return FALSE;
}

/* Fills `found`, and returns the rewritten text. */
static char *scan_text(scan *found, const char *text)
{
    *found = (scan){.profiles = g_ptr_array_new_with_free_func(g_free),
                    .folders = g_ptr_array_new_with_free_func(g_free)};
    g_autoptr(GRegex) tags = g_regex_new(TAG, G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);
    char *rewritten = g_regex_replace_eval(tags, text, (gssize)strlen(text), 0, 0, on_tag, found, NULL);
    return rewritten ? rewritten : g_strdup(text);
}

char *xml_rewrite(const char *text)
{
    g_auto(scan) found = {0};
    return scan_text(&found, text);
}

char **xml_profiles(const char *path, const char *text)
{
    g_auto(scan) found = {0};
    g_free(scan_text(&found, text));
    g_ptr_array_insert(found.folders, 0, g_strdup("."));
    g_ptr_array_insert(found.folders, 1, g_path_get_dirname(path));
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    for (guint i = 0; i < found.profiles->len; i++) {
        for (guint k = 0; k < found.folders->len; k++) {
            const char *name = found.profiles->pdata[i], *folder = found.folders->pdata[k];
            g_autofree char *file = g_path_is_absolute(name) || g_str_equal(folder, ".")
                                        ? g_strdup(name)
                                        : g_build_filename(folder, name, NULL);
            if (g_hash_table_add(seen, g_strdup(file)) && g_file_test(file, G_FILE_TEST_IS_REGULAR))
                g_strv_builder_add(paths, file);
        }
    }
    return g_strv_builder_end(paths);
}
