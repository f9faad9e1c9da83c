#include "gradlab/priority.h"

static double score(const gradlab_candidate *row)
{
    return gradlab_change(row, true);
}

const gradlab_priority priority_relative_magnitude = {
    .about = {"relative-magnitude", "the rows with the largest sum of |change / value|"},
    .flops_per_cell = 3,
    .score = score};
