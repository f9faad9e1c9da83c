/* Compiled once for each library. */
#include "cli/command.h"
#include "mpi/real_cluster.h"
#include "plugins/fatal.h"
#include "simgrid/simgrid.h"

int gradlab_main(G_GNUC_UNUSED int argc, char **argv, const gradlab_program *program)
{
#ifdef ON_REAL_CLUSTER
    const cluster *on = real_cluster_join(&argc, &argv);
    fatal_end_with(real_cluster_abandon);
#else
    const cluster *on = &simgrid_cluster;
#endif
    return cli_main(argv, on, program);
}
