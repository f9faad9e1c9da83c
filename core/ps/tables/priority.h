/* A priority decides which changed rows an early send carries: those with the highest scores. */
#pragma once

#include "ps/tables/model.h"
#include "support/family.h"
#include "support/random.h"

typedef struct {
    uint32_t id, rows;
    const ps_kind *kind;
    ps_cells value, last_sent;
    double last_taken_score; /* of the row that was chosen last; 0 at first */
    random_stream *random;
} ps_candidate;

typedef struct {
    member about;
    /* What scoring costs. Above 0 it reads the cells, and a row is scored again whenever they have changed.
     */
    double flops_per_cell;
    double (*score)(const ps_candidate *row);
} ps_priority;

extern const family ps_priorities;
