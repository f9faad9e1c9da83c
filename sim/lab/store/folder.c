#include "lab/store/folder.h"

#include "lab/store/files.h"
#include "lab/store/row_formats.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PRIVATE ".gradlab"

struct results_folder {
    char *path, *stage;
    int lock;
};

json_t *folder_read_manifest(const char *path, GError **error)
{
    g_autofree char *file = g_build_filename(path, FOLDER_MANIFEST, NULL);
    g_autoptr(json_t) manifest = files_read_json(file, FOLDER_FORMAT, error);
    if (manifest && g_strcmp0(row_text(manifest, "program"), "gradlab") != 0) {
        fail_input(error, "%s was not written by gradlab", file);
        return NULL;
    }
    return g_steal_pointer(&manifest);
}

bool folder_holds_results(const char *path)
{
    g_autofree char *file = g_build_filename(path, FOLDER_MANIFEST, NULL);
    return g_file_test(file, G_FILE_TEST_EXISTS);
}

bool folder_claim_files(const char *path, const json_t *outputs, claims *files, GError **error)
{
    g_autoptr(json_t) before = folder_read_manifest(path, NULL), names = json_object();
    g_autoptr(json_t) own =
        json_pack("[sssss]", FOLDER_MANIFEST, FOLDER_RUNS, FOLDER_CURVES, FOLDER_SHARD, "report.html");
    g_autoptr(json_t) fixed = json_copy(own);
    for (size_t i = 0; i < json_array_size(outputs); i++) {
        const char *name = json_string_value(json_array_get(outputs, i));
        g_autofree char *plain = g_canonicalize_filename(name, "/");
        if (texts_contain(fixed, plain + 1))
            return fail_input(error, "a run cannot write %s, which the results folder has of its own", name);
        json_array_append_new(own, json_string(plain + 1));
    }
    json_array_extend(own, json_object_get(before, "files"));
    for (size_t i = 0; i < json_array_size(own); i++) {
        const char *name = json_string_value(json_array_get(own, i));
        if (!name || json_object_get(names, name))
            continue;
        row_set_text(names, name, NULL);
        g_autofree char *file = g_build_filename(path, name, NULL);
        if (!claims_write(files, file, "out", error))
            return false;
    }
    return true;
}

char *folder_private(const results_folder *self, const char *relative)
{
    return g_build_filename(self->path, PRIVATE, relative, NULL);
}

char *folder_outputs(const char *path)
{
    return g_build_filename(path, PRIVATE, "outputs", NULL);
}

const char *folder_stage(const results_folder *self)
{
    return self->stage;
}

static bool check_ours(const char *path, GError **error)
{
    if (folder_holds_results(path)) {
        g_autoptr(json_t) manifest = folder_read_manifest(path, error);
        return manifest;
    }
    if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return fail_input(error, "%s is a file, and results need a folder", path);
    g_auto(GStrv) names = files_named(path, "");
    if (*names && !g_strv_contains((const char *const *)names, PRIVATE))
        return fail_input(
            error, "%s holds files that gradlab did not write, such as %s; choose a new or empty folder",
            path, *names);
    return true;
}

results_folder *folder_open(const char *path, GError **error)
{
    if (!check_ours(path, error))
        return NULL;
    g_autoptr(results_folder) self = g_new(results_folder, 1);
    *self = (results_folder){g_strdup(path), .lock = -1};
    g_autofree char *lock = folder_private(self, "lock"), *ignore = folder_private(self, ".gitignore");
    if (!files_make_parent(lock, error))
        return NULL;
    /* Unlike flock's, this lock is not inherited by forked runs, so it ends with this process. */
    self->lock = open(lock, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (self->lock < 0 || lockf(self->lock, F_TLOCK, 0) != 0) {
        fail_system(error, "cannot use %s: %s", path,
                    self->lock >= 0 && (errno == EAGAIN || errno == EACCES)
                        ? "another gradlab command is writing to it"
                        : g_strerror(errno));
        return NULL;
    }
    self->stage = folder_private(self, "stage");
    files_remove(self->stage);
    return g_file_test(ignore, G_FILE_TEST_EXISTS) || files_write(ignore, "*\n", 2, error)
               ? g_steal_pointer(&self)
               : NULL;
}

void folder_close(results_folder *self)
{
    if (self->stage)
        files_remove(self->stage);
    if (self->lock >= 0)
        close(self->lock);
    g_free(self->stage);
    g_free(self->path);
    g_free(self);
}

static bool stage_text(const results_folder *self, const char *name, const char *text, GError **error)
{
    g_autofree char *path = g_build_filename(self->stage, name, NULL);
    return files_write(path, text, strlen(text), error);
}

/* Calls `visit` on each record's row, and on each of its points with the row's number and series. */
static void visit_rows(const GPtrArray *records, void (*visit)(csv_sheet *, const json_t *), csv_sheet *runs,
                       csv_sheet *curves)
{
    for (size_t i = 0; i < records->len; i++) {
        g_autoptr(json_t) record = json_loads(records->pdata[i], 0, NULL);
        json_t *row = json_object_get(record, "row"), *point;
        visit(runs, row);
        size_t index;
        json_array_foreach (json_object_get(record, "curve"), index, point) {
            g_autoptr(json_t) labelled = json_pack("{sO sO*}", "run", json_object_get(row, "run"), "series",
                                                   json_object_get(row, "series"));
            json_object_update_missing(labelled, point);
            visit(curves, labelled);
        }
    }
}

bool folder_stage_tables(results_folder *self, const json_t *manifest, const GPtrArray *records,
                         GError **error)
{
    g_auto(csv_sheet) runs = csv_sheet_new(), curves = csv_sheet_new();
    g_autoptr(json_t) numbered = json_pack("{sn}", "run");
    csv_sheet_widen(&runs, numbered);
    csv_sheet_widen(&curves, numbered);
    visit_rows(records, csv_sheet_widen, &runs, &curves);
    csv_sheet_add_header(&runs);
    csv_sheet_add_header(&curves);
    visit_rows(records, csv_sheet_add, &runs, &curves);
    if (!stage_text(self, FOLDER_RUNS, runs.text->str, error) ||
        !stage_text(self, FOLDER_CURVES, curves.text->str, error))
        return false;
    if (!json_object_get(manifest, "shard"))
        return true;
    g_autoptr(GString) lines = g_string_new(NULL);
    for (size_t i = 0; i < records->len; i++)
        g_string_append_printf(lines, "%s\n", (char *)records->pdata[i]);
    return stage_text(self, FOLDER_SHARD, lines->str, error);
}

bool folder_stage_stored(results_folder *self, const json_t *manifest, GError **error)
{
    g_auto(GStrv) names = files_below(self->path);
    for (char **name = names; *name; name++) {
        if (!texts_contain(json_object_get(manifest, "files"), *name) ||
            g_str_has_prefix(*name, "figures/") || g_str_equal(*name, "report.html"))
            continue;
        g_autofree char *from = g_build_filename(self->path, *name, NULL),
                        *to = g_build_filename(self->stage, *name, NULL);
        if (!files_copy(from, to, error))
            return false;
    }
    return true;
}

static bool stage_manifest(const results_folder *self, json_t *manifest, GError **error)
{
    g_auto(GStrv) names = files_below(self->stage);
    json_t *files = json_pack("[s]", FOLDER_MANIFEST);
    for (char **name = names; *name; name++)
        if (!g_str_equal(*name, FOLDER_MANIFEST))
            json_array_append_new(files, value_of_text(*name));
    json_object_set_new(manifest, "files", files);
    g_autofree char *dumped = value_dump(manifest, JSON_INDENT(2));
    g_autofree char *text = g_strconcat(dumped, "\n", NULL);
    return stage_text(self, FOLDER_MANIFEST, text, error);
}

static bool move_in(const results_folder *self, const char *name, GError **error)
{
    g_autofree char *from = g_build_filename(self->stage, name, NULL),
                    *to = g_build_filename(self->path, name, NULL);
    return files_make_parent(to, error) &&
           (rename(from, to) == 0 || fail_system(error, "cannot write %s: %s", to, g_strerror(errno)));
}

/* At every moment the manifest in place lists each file of ours, so a kill leaves none that looks like a
 * user's. */
static bool replace_files(const results_folder *self, const json_t *files, GError **error)
{
    g_autoptr(json_t) before = folder_read_manifest(self->path, NULL);
    const json_t *ours = json_object_get(before, "files");
    g_auto(GStrv) present = files_below(self->path);
    for (char **name = present; *name; name++)
        if (!g_str_has_prefix(*name, PRIVATE) && texts_contain(files, *name) && !texts_contain(ours, *name))
            return fail_input(error,
                              "%s/%s was not written by gradlab; move it away and run the command again",
                              self->path, *name);
    for (char **name = present; *name; name++) {
        if (g_str_has_prefix(*name, PRIVATE) || !texts_contain(ours, *name) || texts_contain(files, *name))
            continue;
        g_autofree char *stale = g_build_filename(self->path, *name, NULL);
        unlink(stale);
    }
    for (size_t i = 0; i < json_array_size(files); i++)
        if (!move_in(self, json_string_value(json_array_get(files, i)), error))
            return false;
    return true;
}

bool folder_publish(results_folder *self, json_t *manifest, folder_reporter report, const void *request,
                    GError **error)
{
    g_autofree char *drawn = folder_private(self, "drawn");
    g_autoptr(GError) undrawn = NULL;
    files_remove(drawn);
    bool done = stage_manifest(self, manifest, error);
    if (done && report && g_mkdir_with_parents(drawn, 0777) == 0 &&
        report(self->stage, drawn, request, &undrawn))
        done = files_copy(drawn, self->stage, error) && stage_manifest(self, manifest, error);
    files_remove(drawn);
    if (!done || !replace_files(self, json_object_get(manifest, "files"), error))
        return false;
    if (!undrawn)
        return true;
    g_propagate_prefixed_error(error, g_steal_pointer(&undrawn),
                               "the results are in %s, but the report failed: ", self->path);
    return false;
}
