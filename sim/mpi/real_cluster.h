/* The real cluster: one MPI process a rank. Every process runs the same command, and may run many tasks in
 * turn. A failure of MPI itself, such as a dead rank, ends the whole job with the launcher's message. */
#pragma once

#include "cluster/cluster.h"

/* Starts MPI. A process that exits without calling the cluster's `leave` counts as dead. */
const cluster *real_cluster_join(int *argc, char ***argv);

/* Ends every process of the job at once, for one that cannot return to tell the others. It may return. */
void real_cluster_abandon(int status);
