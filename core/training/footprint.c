#include "training/footprint.h"

#include "training/method.h"
#include "training/workload.h"

/* About the memory that one worker's copies of the dense tables take. */
static double worker_bytes(const training_settings *settings, const dataset *data)
{
    /* A client has the model, what it was, and the change in a message. Other workers add a gradient and a
     * collective's buffers, and then momentum. */
    int copies = settings->method->uses_servers ? 3 : training_is_accelerated(settings) ? 8 : 6;
    training_layout layout = settings->workload->lay_out(settings, data);
    double size_bytes = (double)layout.local_bytes / settings->workers;
    for (const ps_table_spec *table = layout.tables; table < layout.tables + layout.table_count; table++)
        size_bytes += (double)table->rows * ps_row_storage_bytes(table);
    const gradlab_codec *kind = compression_codec(&settings->compression);
    bool gathers = !settings->method->uses_servers && !kind->summation && !layout.stand_in_cells;
    coding code = training_coding(settings, &layout);
    return copies * size_bytes + (gathers ? settings->workers * (double)coding_bytes(&code, 0) : 0);
}

/* Every worker keeps track of every server. Each pair that talks has a
 * channel either way and, at the end of a clock, a message in flight, which is one of SimGrid's flows. Both
 * sizes are from the peak memory of `train timing` on up to 1,024 workers and 512 servers. */
double footprint_of_connections(const training_settings *settings)
{
    const double tracking_bytes = 128, talking_bytes = 2000;
    ps_config servers = settings->servers;
    servers.workers = settings->workers;
    double talkers = ps_has_tree(&servers) ? servers.fan_in : servers.workers;
    return servers.servers * (servers.workers * tracking_bytes + talkers * talking_bytes);
}

footprint training_footprint(const training_settings *settings, const dataset *data, bool simulated)
{
    /* The observer has copies too. */
    double models = worker_bytes(settings, data) * ((simulated ? settings->workers : 1) + 1);
    double connections = simulated && settings->method->uses_servers ? footprint_of_connections(settings) : 0;
    return (footprint){models + connections, models >= connections
                                                 ? "the workers' copies of the model"
                                                 : "the messages between each worker and each server"};
}
