#include "ps/tables/priority.h"

static double score(const ps_candidate *row)
{
    return row->kind->magnitude(row->value, row->last_sent, false);
}

const ps_priority priority_magnitude = {
    .about = {"magnitude", "the rows with the largest sum of |change|"}, .flops_per_cell = 2, .score = score};
