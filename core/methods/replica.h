/* A worker with the whole model to itself, as in every method without a parameter server. */
#pragma once

#include "training/method.h"

typedef struct replica replica;

void cells_store(void *cells, size_t cell_bytes, const double *values, size_t count);
void cells_add_to(const void *cells, size_t cell_bytes, double weight, double *sum, size_t count);
void cells_load(const void *cells, size_t cell_bytes, double *values, size_t count);

struct replica {
    const training *run;
    net *net;
    ps_model *model;
    gradlab_worker *worker;
    learner *student;
    size_t count, cell_bytes; /* of the cells in use */
    /* All that a merge changes beside the model; borrowed from the method. */
    void *memory;
    size_t memory_bytes;
    /* A round that the limit on passes cut short, as it stood before its merge; or empty. A run that resumes
     * takes the rest of that round, and so ends like one that never stopped. */
    wire_writer unfinished;
};

/* Starts from the run's first model. */
replica replica_open(const training *run, net *self);
void replica_clear(replica *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(replica, replica_clear)

static inline void replica_load(const replica *self, double *values)
{
    cells_load(self->model->tables->storage, self->cell_bytes, values, self->count);
}

static inline void replica_store(const replica *self, const double *values)
{
    cells_store(self->model->tables->storage, self->cell_bytes, values, self->count);
}

/* Reads a block of a method's memory, unless the run that wrote it kept another kind of thing. */
void replica_recall(wire_reader *carried, void *memory, size_t size_bytes);

/* Takes up the rest of a checkpoint's `carried` if that is an `unfinished` round which this run can finish.
 */
bool replica_recall_round(replica *self, wire_reader rest);

/* Takes the local steps of a round, and returns their flops. */
double replica_learn(replica *self, int64_t first_step, int64_t end_step);

/* Calls `round` for each stretch of local steps, and `report` to complete and send the report of each point.
 */
void replica_run(replica *self, void (*round)(replica *self, int64_t first_step, int64_t end_step),
                 void (*report)(replica *self, monitor_report begun));

/* Defaults for methods with local steps: the workload's kind of batch, and of round. */
bool replica_resolve_local_steps(training_settings *settings, const dataset *data, GError **error);
/* For those that exchange every gradient: full batches. */
bool replica_resolve_gradients(training_settings *settings, const dataset *data, GError **error);
