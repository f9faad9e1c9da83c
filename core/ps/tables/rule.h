/* How a server applies an update to a cell of a dense row. */
#pragma once

#include "support/family.h"

typedef struct {
    member about;
    int memory; /* numbers that the rule keeps for each cell, 0 at first */
    /* Whether it needs `missed`: the sum of the cell's updates that the sender had not been sent. */
    bool revises;
    double flops_per_cell;
    /* The change to make. `reach` is about the most that one update may move a cell. NULL adds the delta
     * itself. */
    double (*change)(double delta, double missed, double reach, double *memory);
} ps_rule;

/* A good reach is a share of the way that a cell has to go: AdaGrad's bound on its error grows both with a
 * longer reach and with a shorter one. Where that way is unknown, a reach is this. */
#define PS_REACH_SHARE 0.3
#define PS_PLAIN_REACH 0.1

extern const family ps_rules;
