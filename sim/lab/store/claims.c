#include "lab/store/claims.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { MOST_LINKS = 40 }; /* as in Linux */

typedef struct {
    bool read, may_replace_input;
    bool is_folder;   /* that an output will create on its way */
    const char *flag; /* of the output, or NULL */
} claim;

struct claims {
    GHashTable *by_identity;
    char *printed_to; /* the identity of standard output, where that is a file */
};

/* Like realpath, but the last parts need not exist, and a link may point to a file yet to be written. */
static char *resolve(const char *path, int links_left)
{
    char *real = realpath(path, NULL);
    if (real)
        return real;
    g_autofree char *parent = g_path_get_dirname(path), *name = g_path_get_basename(path);
    if (g_str_equal(parent, path))
        return g_strdup(path);
    g_autofree char *folder = resolve(parent, links_left), *whole = g_build_filename(folder, name, NULL);
    g_autofree char *target = links_left > 0 ? g_file_read_link(whole, NULL) : NULL;
    if (!target)
        return g_canonicalize_filename(whole, NULL);
    g_autofree char *next = g_build_filename(g_path_is_absolute(target) ? "/" : folder, target, NULL);
    return resolve(next, links_left - 1);
}

/* The inode of a file, or the path itself where nothing is there yet. NULL for anything else. */
static char *identity_of(const char *resolved)
{
    struct stat status;
    if (stat(resolved, &status) != 0)
        return g_strdup(resolved);
    return S_ISREG(status.st_mode)
               ? g_strdup_printf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino)
               : NULL;
}

static claim *claim_on(claims *self, const char *identity)
{
    claim *found = g_hash_table_lookup(self->by_identity, identity);
    if (!found)
        g_hash_table_insert(self->by_identity, g_strdup(identity), found = g_new0(claim, 1));
    return found;
}

claims *claims_new(void)
{
    claims *self = g_new(claims, 1);
    *self =
        (claims){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free), identity_of("/dev/stdout")};
    claims_read(self, "/proc/self/exe", NULL);
    return self;
}

void claims_free(claims *self)
{
    g_hash_table_unref(self->by_identity);
    g_free(self->printed_to);
    g_free(self);
}

static bool check_input_is_kept(const claim *file, const char *path, GError **error)
{
    return !file->read || !file->flag || file->may_replace_input ||
           fail_input(error, "--%s would destroy an input, %s; write somewhere else", file->flag, path);
}

bool claims_read(claims *self, const char *path, GError **error)
{
    g_autofree char *identity = path && g_file_test(path, G_FILE_TEST_EXISTS) ? identity_of(path) : NULL;
    if (!identity)
        return true;
    claim *file = claim_on(self, identity);
    file->read = true;
    return check_input_is_kept(file, path, error);
}

static bool fail_shared(const claim *earlier, const char *flag, const char *path, GError **error)
{
    return fail_input(error, "--%s and --%s would both write %s; give each a path of its own", earlier->flag,
                      flag, path);
}

/* A folder that does not exist yet could be another output's file. */
static bool claim_new_folders(claims *self, const char *resolved, const char *flag, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(resolved);
    if (g_file_test(parent, G_FILE_TEST_EXISTS) || g_str_equal(parent, resolved))
        return true;
    claim *folder = claim_on(self, parent);
    if (folder->flag && !folder->is_folder)
        return fail_shared(folder, flag, parent, error);
    *folder = (claim){.is_folder = true, .flag = flag};
    return claim_new_folders(self, parent, flag, error);
}

static bool claim_output(claims *self, const char *path, const char *flag, bool may_replace_input,
                         GError **error)
{
    /* /dev/stdout and its like lead to a pipe, or to the file that the user means to add to. */
    if (!path || (g_str_has_prefix(path, "/dev/") && g_file_test(path, G_FILE_TEST_IS_SYMLINK)))
        return true;
    g_autofree char *resolved = resolve(path, MOST_LINKS), *identity = identity_of(resolved);
    if (!identity)
        return true;
    if (g_strcmp0(identity, self->printed_to) == 0)
        return fail_input(error, "--%s and standard output would both write %s; give each a path of its own",
                          flag, path);
    claim *file = claim_on(self, identity);
    if (file->flag)
        return fail_shared(file, flag, path, error);
    file->flag = flag;
    file->may_replace_input = may_replace_input;
    return check_input_is_kept(file, path, error) && claim_new_folders(self, resolved, flag, error);
}

bool claims_write(claims *self, const char *path, const char *flag, GError **error)
{
    return claim_output(self, path, flag, false, error);
}

bool claims_update(claims *self, const char *path, const char *flag, GError **error)
{
    return claim_output(self, path, flag, true, error);
}
