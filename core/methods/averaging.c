#include "methods/averaging.h"

#include "model/state.h"
#include "support/simd.h"
#include "training/momentum.h"

typedef struct {
    replica base;
    exchange *network;
    averaging_optimizer *outer;
    double weight; /* of this worker's displacement */
    bool accelerated;
    double *shared, *move;
    void *residual, *update;
    double *outer_memory;
    wire_writer momentum;
} averager;

KERNEL static void weigh_displacement(const double *local, const double *shared, double weight,
                                      double *update, size_t count)
{
    for (size_t i = 0; i < count; i++)
        update[i] = weight * (local[i] - shared[i]);
}

static void run_round(replica *base, int64_t first_step, int64_t end_step)
{
    averager *self = (averager *)base;
    const training_settings *settings = &base->run->settings;
    size_t count = base->count;
    double flops = 3.0 * (double)count;
    if (settings->compression.feedback == FEEDBACK_RESET && self->weight > 0) {
        flops += exchange_release(self->network, 1 / self->weight, base->model->tables->storage);
    }
    if (self->accelerated)
        flops += momentum_extrapolate(&self->momentum, (double *)base->model->tables->storage, count);
    double step_flops = replica_learn(base, first_step, end_step);

    replica_load(base, self->move);
    weigh_displacement(self->move, self->shared, self->weight, self->move, count);
    cells_store(self->update, base->cell_bytes, self->move, count);
    exchange_sum(self->network, first_step, flops + step_flops,
                 settings->backward_share * step_flops / (double)(end_step - first_step), self->update);
    cells_load(self->update, base->cell_bytes, self->move, count);
    if (self->outer)
        net_compute(base->net, self->outer(settings, self->move, self->outer_memory, count));
    /* By way of the cells, so that the shared model is one that a checkpoint can hold. */
    cells_add_to(self->move, sizeof(double), 1, self->shared, count);
    replica_store(base, self->shared);
    if (base->cell_bytes < sizeof(double))
        replica_load(base, self->shared);
}

static size_t size_if(bool kept, const averager *self)
{
    return kept ? self->base.count * sizeof(double) : 0;
}

static void report(replica *base, monitor_report begun)
{
    const averager *self = (averager *)base;
    g_auto(wire_writer) carried = {0};
    if (begun.cut) {
        wire_put_block(&carried, self->residual, self->residual ? base->count * base->cell_bytes : 0);
        wire_put_block(&carried, self->outer_memory, size_if(self->outer, self));
        wire_put(&carried, self->momentum.data, self->momentum.size);
        wire_put(&carried, base->unfinished.data, base->unfinished.size);
    }
    begun.model = base->net->rank == 0 ? base->model : NULL;
    begun.carried = &carried;
    monitor_send(base->net, &begun);
}

void averaging_plan(training *run)
{
    const training_settings *settings = &run->settings;
    run->tensors = tensor_list_of_one(run->layout.tables->kind, "model", run->layout.cells, 0);
    run->exchange = exchange_plan_new(&(exchange_request){settings->compression,
                                                          run->tensors,
                                                          run->layout.stand_in_cells,
                                                          settings->buckets,
                                                          settings->allreduce,
                                                          {.machines = settings->workers,
                                                           .ranks_per_node = settings->ranks_per_node,
                                                           .cards_per_node = settings->cards_per_node,
                                                           .rates = settings->rates,
                                                           .chooser = settings->chooser},
                                                          settings->seed});
    run->allreduce = *exchange_plan_collective(run->exchange, 0);
}

void averaging_run_with(const training *run, net *self, averaging_optimizer *outer)
{
    const training_settings *settings = &run->settings;
    g_autoptr(gradlab_state) state = state_new();
    averager own = {.base = replica_open(run, self),
                    .network = exchange_new(run->exchange, self, state),
                    .outer = outer,
                    .weight = training_share(run, self->rank) * training_damping(settings),
                    .accelerated = training_is_accelerated(settings)};
    own.base.memory_bytes = size_if(true, &own) + size_if(outer, &own);
    own.shared = own.base.memory = g_malloc0(own.base.memory_bytes);
    own.outer_memory = own.shared + own.base.count;
    own.move = g_new0(double, own.base.count);
    own.update = g_new0(double, own.base.count);
    if (state_has(state, "residual"))
        own.residual = gradlab_remember(state, "residual", run->tensors->model.kind, own.base.count).cells;
    replica_load(&own.base, own.shared);
    wire_reader carried = wire_open(run->start->carried->pdata[self->rank]);
    replica_recall(&carried, own.residual ? own.residual : own.update, own.base.count * own.base.cell_bytes);
    replica_recall(&carried, own.outer_memory, size_if(outer, &own));
    if (!replica_recall_round(&own.base, carried) && own.accelerated)
        wire_put(&own.momentum, carried.next, carried.left);

    replica_run(&own.base, run_round, report);
    wire_writer_clear(&own.momentum);
    g_free(own.shared);
    g_free(own.move);
    g_free(own.update);
    exchange_free(own.network);
    replica_clear(&own.base);
}

void averaging_run(const training *run, net *self)
{
    averaging_run_with(run, self, NULL);
}
