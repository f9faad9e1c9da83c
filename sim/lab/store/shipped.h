/* The files that come with gradlab, in the source tree or in an installation wherever it has been moved. */
#pragma once

/* The path of a shipped file or folder, such as "plots/lines.gp". The caller frees it. */
char *shipped_path(const char *relative);

/* The sorted names, less the suffix, of the files in a shipped folder that have it. Free with g_strfreev. */
char **shipped_names(const char *folder, const char *suffix);

/* The path of the file that holds the laboratory's code. The caller frees it. */
char *shipped_library(void);
