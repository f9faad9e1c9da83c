/* The loop of the methods that share one model. Each worker takes its local steps, and the displacements are
 * then averaged, weighted by samples.
 *
 * Under error feedback a worker starts its round from the shared model plus its own residual (Xie et al.
 * 2020). Starting from the shared model alone, it would make the same unsent move round after round, and
 * overshoot when their sum at last went out. */
#pragma once

#include "methods/replica.h"

/* Turns the average displacement into the shared model's move, and returns the flops. `memory` has a number
 * for each cell, 0 at first. */
typedef double averaging_optimizer(const training_settings *settings, double *move, double *memory,
                                   size_t count);

void averaging_plan(training *run);
void averaging_run_with(const training *run, net *self, averaging_optimizer *outer);
void averaging_run(const training *run, net *self);

#define AVERAGING_OPTIONS "allreduce buckets compress"
