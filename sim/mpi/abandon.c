#include "mpi/real_cluster.h"

#include <mpi.h>

/* Only the main thread may call MPI. Elsewhere the launcher sees this process exit, and ends the others. */
void real_cluster_abandon(int status)
{
    int is_main;
    MPI_Is_thread_main(&is_main);
    if (is_main)
        MPI_Abort(MPI_COMM_WORLD, status);
}
