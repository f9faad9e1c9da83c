/* Files and trees of files. Wherever a path may be a folder, a lone file counts as a tree of one. */
#pragma once

#include "support/fail.h"

#include <jansson.h>

/* The sorted names, less the suffix, of a folder's entries that have it. Free with g_strfreev. */
char **files_named(const char *folder, const char *suffix);

/* The sorted paths of a tree's files, relative to it. Free with g_strfreev. */
char **files_below(const char *path);

/* Removes a tree without following links. */
void files_remove(const char *path);

bool files_make_parent(const char *path, GError **error);

/* Whether a new file may be renamed onto the path. A device, a pipe or a link must be written as it is. */
bool files_is_replaceable(const char *path);

/* So that a mistyped output is refused before the work, rather than after it. */
bool files_check_writable(const char *path, bool folder, GError **error);

/* Both create missing folders, and a replaceable file appears whole or not at all. */
bool files_write(const char *path, const char *text, size_t size_bytes, GError **error);
bool files_copy(const char *from, const char *to, GError **error);

/* A tree's SHA-256, or NULL where part of it cannot be read twice, like a pipe. The caller frees it. */
char *files_hash(const char *path);

/* A JSON object whose "format" this program can read. */
json_t *files_read_json(const char *path, int newest_format, GError **error);
