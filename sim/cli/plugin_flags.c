#include "cli/plugin_flags.h"

#include "plugins/loader.h"
#include "plugins/registry.h"

#include <string.h>

#define FLAG "--plugin"

const option_group plugin_options = {
    "Plug-ins",
    (const option[]){
        {.name = "plugin",
         .kind = OPTION_INPUT,
         .help = "add the workloads, optimizers, codecs, methods, priorities and collective algorithms of a "
                 "shared library; may be repeated",
         .repeats = true},
        {0},
    },
};

/* A member's flag is left to the checks between members, unless a prefix has made another option of it. */
static void add_names(GHashTable *names, const option_section *sections)
{
    for (const option_section *section = sections; section && section->group; section++) {
        if (section->subjects)
            continue;
        g_autoptr(GArray) options = options_list((const option_section[]){*section, {0}}, registry_family);
        OPTIONS_FOREACH (each, options) {
            const option *of = each->option;
            if (of->chooser && !of->chooser->prefix)
                continue;
            g_hash_table_add(names, (char *)of->name);
            g_hash_table_add(names, (char *)option_field(of));
            /* A flag --rule would become a second --server-rule. */
            if (of->prefix && g_str_has_prefix(of->name, of->prefix))
                g_hash_table_add(names, (char *)of->name + strlen(of->prefix));
        }
    }
}

/* The set of names that a member's flag cannot have: those of the options that share a command line with it,
 * and of their fields. */
static GHashTable *taken_names(const GPtrArray *known_studies)
{
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_add(names, "help");
    add_names(names, (const option_section[]){{&plugin_options}, {&seed_options}, {0}});
    for (guint i = 0; i < known_studies->len; i++) {
        const study *each = known_studies->pdata[i];
        add_names(names, each->sections);
        if (each->subject_field)
            g_hash_table_add(names, (char *)each->subject_field);
    }
    for (const command *const *each = (const command *const *)commands.members; *each; each++)
        if ((*each)->forwards)
            add_names(names, (*each)->sections);
    return names;
}

static bool load(const invocation *call, const char *label, const char *path, GError **error)
{
    g_autoptr(GHashTable) taken = taken_names(call->studies);
    return plugins_load(label, path, taken, error);
}

/* A program may have an option of that name itself. */
static bool is_programs_own(const invocation *call)
{
    const study *first = call->studies->pdata[0];
    return option_group_has(first->sections[0].group, plugin_options.options->name);
}

bool plugin_flags_take(const invocation *call, char **words, bool leading, GError **error)
{
    for (char **word = words; *word && !is_programs_own(call);) {
        bool joined = g_str_has_prefix(*word, FLAG "=");
        if (!joined && !g_str_equal(*word, FLAG)) {
            if (leading)
                break;
            word++;
            continue;
        }
        const char *file = joined ? *word + strlen(FLAG "=") : word[1];
        if (!file || !*file || (!joined && g_str_has_prefix(file, "--")))
            return fail_input(error, FLAG " needs a value: a shared library, such as mine.so");
        if (!load(call, file, file, error))
            return false;
        char **rest = word + (joined ? 1 : 2);
        memmove(word, rest, (g_strv_length(rest) + 1) * sizeof *word);
    }
    return true;
}

bool plugin_flags_of_experiment(const invocation *call, const experiment *of, GError **error)
{
    for (size_t i = 0; i < json_array_size(of->plugins); i++) {
        const char *file = json_string_value(json_array_get(of->plugins, i));
        g_autofree char *path =
            g_path_is_absolute(file) ? g_strdup(file) : g_build_filename(of->folder, file, NULL);
        if (!load(call, file, path, error)) {
            g_prefix_error(error, "%s: ", of->path);
            return false;
        }
    }
    return true;
}
