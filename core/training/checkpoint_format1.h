/* The parts of a checkpoint of format 1 that later formats hold in another way. */
#pragma once

#include "training/training.h"

/* Appends the points of its curve. False if the block is malformed. */
bool format1_read_curve(const training *run, wire_reader block, GArray *curve);

/* One worker's memory of the run's method, as named state in writing. */
GBytes *format1_read_memory(const training *run, wire_reader block);

/* The memory of the run's server rule, as the state of a lone server. False if the block is malformed. */
bool format1_read_servers(const training *run, wire_reader block, gradlab_state *state);
