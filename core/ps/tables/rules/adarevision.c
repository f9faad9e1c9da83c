/* Adaptive revision (McMahan and Streeter 2014): AdaGrad for delayed updates. Updates that were made unseen
 * by each other count as one large update, (a + b)^2 = a^2 + b^2 + 2ab, and those already applied are taken
 * back to the smaller rate. */
#include "ps/tables/rule.h"

#include <math.h>

enum { SQUARES, MOST_SQUARES, MEMORY };

static double change(double delta, double missed, double reach, double *memory)
{
    double old_rate = reach / sqrt(reach * reach + memory[MOST_SQUARES]);
    memory[SQUARES] += delta * (delta + 2 * missed);
    memory[MOST_SQUARES] = fmax(memory[MOST_SQUARES], memory[SQUARES]);
    double rate = reach / sqrt(reach * reach + memory[MOST_SQUARES]);
    return rate * delta - (old_rate - rate) * missed;
}

const ps_rule rule_adarevision = {
    .about = {"adarevision", "AdaGrad that also corrects for the updates a sender had not seen"},
    .memory = MEMORY,
    .revises = true,
    .flops_per_cell = 16,
    .change = change};
