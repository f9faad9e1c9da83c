#include "lab/store/shipped.h"

#include "lab/store/files.h"

#include <dlfcn.h>
#include <glib.h>
#include <stdlib.h>

char *shipped_library(void)
{
    Dl_info found;
    /* For code linked into the program itself, the name is argv[0], which need not be a path. */
    char *path = dladdr(shipped_library, &found) ? realpath(found.dli_fname, NULL) : NULL;
    return path ? path : realpath("/proc/self/exe", NULL);
}

char *shipped_path(const char *relative)
{
    g_autofree char *library = shipped_library();
    g_autofree char *folder = g_path_get_dirname(library);
    g_autofree char *installed = g_canonicalize_filename(SHARE_FROM_LIBRARY, folder);
    return g_build_filename(g_file_test(installed, G_FILE_TEST_IS_DIR) ? installed : SOURCE_DIR, relative,
                            NULL);
}

char **shipped_names(const char *folder, const char *suffix)
{
    g_autofree char *path = shipped_path(folder);
    return files_named(path, suffix);
}
