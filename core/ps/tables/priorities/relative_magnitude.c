#include "ps/tables/priority.h"

static double score(const ps_candidate *row)
{
    return row->kind->magnitude(row->value, row->last_sent, true);
}

const ps_priority priority_relative_magnitude = {
    .about = {"relative-magnitude", "the rows with the largest sum of |change / value|"},
    .flops_per_cell = 3,
    .score = score};
