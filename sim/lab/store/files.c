#include "lab/store/files.h"

#include "data/input.h"
#include "support/whole_file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int compare_names(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

char **files_named(const char *folder, const char *suffix)
{
    GPtrArray *names = g_ptr_array_new();
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));)
        if (g_str_has_suffix(name, suffix))
            g_ptr_array_add(names, g_strndup(name, strlen(name) - strlen(suffix)));
    g_ptr_array_sort(names, compare_names);
    g_ptr_array_add(names, NULL);
    return (char **)g_ptr_array_free(names, false);
}

static void add_files_below(GPtrArray *found, const char *root, const char *relative)
{
    g_autofree char *path = g_build_filename(root, relative, NULL);
    if (!g_file_test(path, G_FILE_TEST_IS_DIR) || (*relative && g_file_test(path, G_FILE_TEST_IS_SYMLINK))) {
        g_ptr_array_add(found, g_strdup(relative));
        return;
    }
    g_auto(GStrv) names = files_named(path, "");
    for (char **name = names; *name; name++) {
        g_autofree char *inner = g_build_filename(relative, *name, NULL);
        add_files_below(found, root, inner);
    }
}

char **files_below(const char *path)
{
    GPtrArray *found = g_ptr_array_new();
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        add_files_below(found, path, "");
    g_ptr_array_add(found, NULL);
    return (char **)g_ptr_array_free(found, false);
}

void files_remove(const char *path)
{
    if (unlink(path) == 0)
        return;
    g_auto(GStrv) names = files_named(path, "");
    for (char **name = names; *name; name++) {
        g_autofree char *inner = g_build_filename(path, *name, NULL);
        files_remove(inner);
    }
    rmdir(path);
}

bool files_make_parent(const char *path, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    return g_mkdir_with_parents(parent, 0777) == 0 ||
           fail_system(error, "cannot create %s: %s", parent, g_strerror(errno));
}

bool files_is_replaceable(const char *path)
{
    struct stat status;
    return lstat(path, &status) != 0 || S_ISREG(status.st_mode);
}

bool files_check_writable(const char *path, bool folder, GError **error)
{
    if (!folder && g_file_test(path, G_FILE_TEST_IS_DIR))
        return fail_input(error, "cannot write %s: it is a folder; name a file", path);
    if (!folder && !files_is_replaceable(path))
        return true;
    /* The nearest folder that exists, named with a final slash, which fails for a file. */
    g_autofree char *nearest = folder ? g_strdup(path) : g_path_get_dirname(path);
    for (;;) {
        g_autofree char *inside = g_strconcat(nearest, "/", NULL);
        if (access(inside, W_OK | X_OK) == 0)
            return true;
        if (errno != ENOENT || g_str_equal(nearest, "."))
            return fail_input(error, "cannot write %s: %s", path, g_strerror(errno));
        g_autofree char *missing = nearest;
        nearest = g_path_get_dirname(missing);
    }
}

bool files_write(const char *path, const char *text, size_t size_bytes, GError **error)
{
    if (files_is_replaceable(path))
        return files_make_parent(path, error) && whole_file_write(path, text, size_bytes, error);
    FILE *stream = fopen(path, "wb");
    bool written = stream && fwrite(text, 1, size_bytes, stream) == size_bytes;
    return (stream && fclose(stream) == 0 && written) ||
           fail_system(error, "cannot write %s: %s", path, g_strerror(errno));
}

bool files_copy(const char *from, const char *to, GError **error)
{
    g_auto(GStrv) names = files_below(from);
    for (char **name = names; *name; name++) {
        g_autofree char *source = g_build_filename(from, *name, NULL),
                        *target = g_build_filename(to, *name, NULL);
        g_autofree char *contents = NULL;
        size_t size_bytes;
        if (!g_file_get_contents(source, &contents, &size_bytes, error) ||
            !files_write(target, contents, size_bytes, error))
            return false;
    }
    return true;
}

char *files_hash(const char *path)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    g_auto(GStrv) names = files_below(path);
    for (char **name = names; *name; name++) {
        g_autofree char *file = g_build_filename(path, *name, NULL);
        FILE *stream = g_file_test(file, G_FILE_TEST_IS_REGULAR) ? fopen(file, "rb") : NULL;
        if (!stream)
            return NULL;
        g_checksum_update(sum, (const guchar *)*name, -1);
        guchar block[1 << 16];
        for (size_t count; (count = fread(block, 1, sizeof block, stream));)
            g_checksum_update(sum, block, (gssize)count);
        fclose(stream);
    }
    return g_strdup(g_checksum_get_string(sum));
}

json_t *files_read_json(const char *path, int newest_format, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (!input_read_all(path, text, &(uint64_t){0}, error))
        return NULL;
    json_error_t problem;
    json_t *read = json_loads(g_strchomp(text->str), JSON_REJECT_DUPLICATES, &problem);
    const json_t *format = json_object_get(read, "format");
    if (!read)
        fail_at(error, path, MAX(problem.line, 1), "%s", problem.text);
    else if (!json_is_integer(format) || json_integer_value(format) < 1)
        fail_input(error, "%s: needs a format version, as in {\"format\": %d, ...}", path, newest_format);
    else if (json_integer_value(format) > newest_format)
        fail_input(error, "%s: has format %lld, and this gradlab reads up to %d", path,
                   json_integer_value(format), newest_format);
    else
        return read;
    json_decref(read);
    return NULL;
}
