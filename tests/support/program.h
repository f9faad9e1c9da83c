/* Runs the built programs as a user would: from a shell in the repository's root, with gradlab on the PATH
 * and $SCRATCH naming the test's scratch folder. */
#pragma once

#include "lab/store/row.h"

/* Starts any number of processes on this machine alone. Open MPI leaks. Its release 5 refuses the loopback as
 * a flag, and ignores it in the environment. */
#define MPIRUN                                                                                               \
    "env ASAN_OPTIONS=detect_leaks=0 OMPI_MCA_oob_tcp_if_include=lo mpirun --oversubscribe "                 \
    "--allow-run-as-root --timeout 200 --mca pml ob1 --mca btl vader,self"

typedef struct {
    int status; /* as the shell reports it */
    char *out, *err;
} program_outcome;

void program_outcome_clear(program_outcome *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(program_outcome, program_outcome_clear)

/* Runs a line of bash. */
program_outcome program_shell(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* The standard output of a line of bash that must succeed. The caller frees it. */
char *program_output(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* The rows of `gradlab ARGUMENTS --format json`, which must succeed. */
json_t *program_rows(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Asserts that a line of bash exits with this status and says `part` on standard error. */
void assert_exits(int status, const char *part, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Asserts that a line of bash succeeds and prints exactly this. */
void assert_prints(const char *expected, const char *format, ...) G_GNUC_PRINTF(2, 3);
