#include "gradlab/priority.h"

static double score(const gradlab_candidate *row)
{
    return gradlab_change(row, false);
}

const gradlab_priority priority_magnitude = {
    .about = {"magnitude", "the rows with the largest sum of |change|"}, .flops_per_cell = 2, .score = score};
