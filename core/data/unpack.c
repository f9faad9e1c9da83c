#include "data/unpack.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

enum { BLOCK_BYTES = 32 << 10, NAMES_SHOWN = 8 };

#define DOCUMENTATION "(^|/)(__MACOSX/|(\\.|readme|licen[cs]e|copying)[^/]*$)|\\.(md|pdf|html?|names)$"
#define OFFICE_PART "^(\\[Content_Types\\]\\.xml|META-INF/manifest\\.xml)$"

struct unpacker {
    const char *path;
    struct stat status;
    /* libarchive gets its bytes from zlib, which unpacks gzip and passes anything else through. libarchive's
     * own gzip filter ignores the checksum, so it turns most damaged files into wrong text without a word. */
    gzFile file;
    struct archive *archive;
    char *member;
    uint64_t unpacked_bytes;
    char block[BLOCK_BYTES];
};

static la_ssize_t supply(struct archive *archive, void *context, const void **block)
{
    unpacker *self = context;
    int got = gzread(self->file, self->block, sizeof self->block), code;
    *block = self->block;
    gzerror(self->file, &code);
    if (code == Z_OK)
        return got;
    archive_set_error(archive, EIO, "%s", code == Z_ERRNO ? g_strerror(errno) : "bad gzip data");
    return ARCHIVE_FATAL;
}

/* A zip archive lists its files at its end. */
static la_int64_t seek(G_GNUC_UNUSED struct archive *archive, void *context, la_int64_t offset, int whence)
{
    unpacker *self = context;
    return whence == SEEK_END ? gzseek(self->file, self->status.st_size + offset, SEEK_SET)
                              : gzseek(self->file, offset, whence);
}

static bool fail_reading(const unpacker *self, GError **error)
{
    const char *said = archive_error_string(self->archive);
    g_autofree char *cause = g_strchomp(g_utf8_make_valid(said ? said : "it ends too soon", -1));
    return fail_input(error, "cannot read %s, which may be truncated or damaged: %s", self->path, cause);
}

static void stop(unpacker *self)
{
    g_clear_pointer(&self->archive, archive_read_free);
    g_clear_pointer(&self->file, gzclose);
}

/* The shipped experiments on images name these files, which gradlab does not install. */
static const char *where_to_get(const char *path)
{
    return g_str_has_prefix(path, "/usr/share/datasets/fashion-mnist/")
               ? ". Fashion-MNIST is a package on Debian and Ubuntu: sudo apt install dataset-fashion-mnist. "
                 "With a copy elsewhere, give --data and --test"
               : "";
}

static bool start(unpacker *self, GError **error)
{
    self->file = gzopen(self->path, "rbe");
    if (!self->file || stat(self->path, &self->status) != 0)
        return fail_input(error, "cannot open %s: %s%s", self->path, g_strerror(errno),
                          where_to_get(self->path));
    if (S_ISDIR(self->status.st_mode))
        return fail_input(error, "%s is a directory; name a file in it", self->path);
    struct archive *archive = self->archive = archive_read_new();
    archive_read_support_filter_bzip2(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_zstd(archive);
    archive_read_support_format_zip(archive);
    archive_read_support_format_raw(archive);
    archive_read_support_format_empty(archive);
    archive_read_set_read_callback(archive, supply);
    if (S_ISREG(self->status.st_mode) && gzdirect(self->file))
        archive_read_set_seek_callback(archive, seek);
    archive_read_set_callback_data(archive, self);
    return archive_read_open1(archive) == ARCHIVE_OK || fail_reading(self, error);
}

/* Sets `*entry` to NULL after the last. A warning is only about the spelling of a name. */
static bool next_entry(unpacker *self, struct archive_entry **entry, GError **error)
{
    int status = archive_read_next_header(self->archive, entry);
    if (status == ARCHIVE_EOF)
        *entry = NULL;
    return status >= ARCHIVE_WARN || fail_reading(self, error);
}

static bool matches(const char *pattern, const char *name)
{
    return pattern && g_regex_match_simple(pattern, name, G_REGEX_CASELESS, 0);
}

/* Goes through the archive from `entry`, its first, and gives the place of the file to read, or -1. */
static int choose_member(unpacker *self, struct archive_entry *entry, const char *preferred, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    int chosen = -1, files = 0, favourites = 0;
    for (int place = 0; entry; place++) {
        const char *spelt = archive_entry_pathname(entry);
        g_autofree char *name = g_utf8_make_valid(spelt ? spelt : "?", -1);
        if (matches(OFFICE_PART, name)) {
            fail_input(error, "%s is a spreadsheet or another office document; save it as CSV", self->path);
            return -1;
        }
        if (archive_entry_filetype(entry) == AE_IFREG && !matches(DOCUMENTATION, name)) {
            if (++files <= NAMES_SHOWN)
                g_string_append_printf(names, "%s%.80s", files > 1 ? ", " : "", name);
            bool favourite = matches(preferred, name);
            favourites += favourite;
            if (favourite || files == 1) {
                chosen = place;
                g_free(self->member);
                self->member = g_steal_pointer(&name);
            }
        }
        if (!next_entry(self, &entry, error))
            return -1;
    }
    if (files == 1 || favourites == 1)
        return chosen;
    if (files == 0)
        fail_input(error, "%s is a zip archive with no data file in it", self->path);
    else
        fail_input(error, "%s holds %d files (%s%s); unzip it and name the one to read", self->path, files,
                   names->str, files > NAMES_SHOWN ? ", ..." : "");
    return -1;
}

static bool open_member(unpacker *self, struct archive_entry *entry, const char *preferred, GError **error)
{
    if (!S_ISREG(self->status.st_mode) || !gzdirect(self->file) || archive_filter_count(self->archive) > 1)
        return fail_input(
            error, "%s is a zip archive in a pipe or compressed again; name the zip file itself", self->path);
    int chosen = choose_member(self, entry, preferred, error);
    stop(self);
    if (chosen < 0 || !start(self, error))
        return false;
    for (int place = 0; place <= chosen; place++)
        if (!next_entry(self, &entry, error))
            return false;
    return !entry || !archive_entry_is_encrypted(entry) ||
           fail_input(error, "%s is protected by a password; unzip it first", self->path);
}

unpacker *unpack_open(const char *path, const char *preferred, GError **error)
{
    g_autoptr(unpacker) self = g_new0(unpacker, 1);
    self->path = path;
    struct archive_entry *entry;
    if (!start(self, error) || !next_entry(self, &entry, error))
        return NULL;
    if ((archive_format(self->archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_ZIP &&
        !open_member(self, entry, preferred, error))
        return NULL;
    return g_steal_pointer(&self);
}

void unpacker_free(unpacker *self)
{
    stop(self);
    g_free(self->member);
    g_free(self);
}

static bool check_growth(const unpacker *self, GError **error)
{
    if (self->unpacked_bytes <= UNPACK_FREE_BYTES)
        return true;
    /* A pipe has no offset. */
    int64_t offset = gzoffset(self->file), packed_bytes = offset < 0 ? gztell(self->file) : offset;
    return (self->unpacked_bytes - UNPACK_FREE_BYTES) / UNPACK_MOST_RATIO <= (uint64_t)packed_bytes ||
           fail_input(error,
                      "%s unpacks to more than %d times its size, which is the limit; if it really is your "
                      "data, unpack it first",
                      self->path, UNPACK_MOST_RATIO);
}

gssize unpack_read(unpacker *self, char *into, size_t size_bytes, GError **error)
{
    if (archive_format(self->archive) == ARCHIVE_FORMAT_EMPTY)
        return 0;
    size_t filled = 0;
    for (la_ssize_t got = 1; got > 0 && filled < size_bytes; filled += got) {
        got = archive_read_data(self->archive, into + filled, size_bytes - filled);
        if (got < 0) {
            fail_reading(self, error);
            return -1;
        }
    }
    self->unpacked_bytes += filled;
    return check_growth(self, error) ? (gssize)filled : -1;
}

const char *unpack_member(const unpacker *self)
{
    return self->member;
}
