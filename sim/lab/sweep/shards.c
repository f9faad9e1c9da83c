#include "lab/sweep/shards.h"

#include "lab/store/files.h"
#include "lab/values.h"

/* What every shard of a sweep agrees on. */
static json_t *common_part(const json_t *manifest)
{
    json_t *common = json_deep_copy(manifest);
    json_object_del(common, "shard");
    json_object_del(common, "finished");
    json_object_del(common, "files");
    json_array_clear(json_object_get(common, "notes"));
    return common;
}

static bool read_records(const char *path, GPtrArray *records, GError **error)
{
    g_autofree char *file = g_build_filename(path, FOLDER_SHARD, NULL), *text = NULL;
    if (!g_file_get_contents(file, &text, NULL, error))
        return false;
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);
    for (size_t i = 0; lines[i]; i++) {
        g_autoptr(json_t) record = json_loads(lines[i], 0, NULL);
        double number = row_number(json_object_get(record, "row"), "run");
        if (!(number >= 1 && number <= records->len))
            return fail_at(error, file, i + 1, "this is not a run of the sweep");
        if (records->pdata[(size_t)number - 1])
            return fail_input(error, "%s repeats run %.0f; give each shard once", path, number);
        records->pdata[(size_t)number - 1] = g_strdup(lines[i]);
    }
    return true;
}

static bool differ_in(const json_t *one, const json_t *other, const char *key)
{
    const json_t *value = json_object_get(one, key), *other_value = json_object_get(other, key);
    return value != other_value && !json_equal(value, other_value);
}

/* Checked first, since another version describes even the same sweep differently. */
static bool check_versions(const char *path, const json_t *manifest, const char *first_path,
                           const json_t *first, GError **error)
{
    json_t *versions = json_object_get(manifest, "versions"), *version;
    const json_t *first_versions = json_object_get(first, "versions");
    const char *part;
    json_object_foreach (versions, part, version)
        if (json_is_string(version) && row_text(first_versions, part) &&
            differ_in(versions, first_versions, part))
            return fail_input(
                error, "%s was made with %s %s and %s with %s; run every shard with one version", first_path,
                part, row_text(first_versions, part), path, json_string_value(version));
    /* Builds between releases share a number, but a study's headline is fixed in the program. */
    return differ_in(manifest, first, "study") || !differ_in(manifest, first, "headline") ||
           fail_input(
               error,
               "%s and %s were made by different versions of gradlab; run every shard with one version",
               first_path, path);
}

static bool read_shard(const char *path, const char *first_path, const json_t *first, GPtrArray *records,
                       GError **error)
{
    g_autoptr(json_t) manifest = folder_read_manifest(path, error);
    if (!manifest)
        return false;
    if (!json_object_get(manifest, "shard"))
        return fail_input(error, "%s is not a shard, and only shards can be merged", path);
    if (!check_versions(path, manifest, first_path, first, error))
        return false;
    g_autoptr(json_t) common = common_part(manifest);
    const char *key;
    json_t *value;
    json_object_foreach (common, key, value)
        if (!json_equal(value, json_object_get(first, key)))
            return fail_input(error, "%s and %s are shards of different sweeps: they differ in '%s'",
                              first_path, path, key);
    return read_records(path, records, error);
}

/* The files that a shard's runs wrote themselves. */
static bool stage_outputs(const char *path, const results_folder *into, GError **error)
{
    static const char *const tables[] = {FOLDER_MANIFEST, FOLDER_RUNS, FOLDER_CURVES, FOLDER_SHARD, NULL};
    g_autoptr(json_t) manifest = folder_read_manifest(path, NULL);
    g_auto(GStrv) names = files_below(path);
    for (char **name = names; *name; name++) {
        g_autofree char *from = g_build_filename(path, *name, NULL),
                        *to = g_build_filename(folder_stage(into), *name, NULL);
        if (texts_contain(json_object_get(manifest, "files"), *name) && !g_strv_contains(tables, *name) &&
            !files_copy(from, to, error))
            return false;
    }
    return true;
}

bool shards_merge(lab *in, const char *const *paths, const char *into, const report_request *report,
                  GError **error)
{
    g_autoptr(json_t) first = folder_read_manifest(paths[0], error);
    if (!first)
        return false;
    double count = row_number(first, "runs");
    if (!(count >= 1 && count <= MOST_RUNS))
        return fail_input(error, "the manifest of %s gives no number of runs", paths[0]);
    g_autoptr(json_t) manifest = common_part(first);
    g_autoptr(GPtrArray) records = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(records, (int)count);
    for (const char *const *path = paths; *path; path++)
        if (!read_shard(*path, paths[0], manifest, records, error))
            return false;
    guint missing;
    int shards = MAX(1, (int)json_integer_value(json_object_get(json_object_get(first, "shard"), "count")));
    if (g_ptr_array_find(records, NULL, &missing))
        return fail_input(error, "run %u is missing: shard %u/%d was not given or has not finished",
                          missing + 1, missing % shards + 1, shards);
    json_object_set(manifest, "notes", json_object_get(first, "notes"));
    g_autoptr(results_folder) merged = folder_open(into, error);
    for (const char *const *path = paths; merged && *path; path++)
        if (!stage_outputs(*path, merged, error))
            return false;
    return merged && sweep_store(in, merged, manifest, records, report, error);
}
