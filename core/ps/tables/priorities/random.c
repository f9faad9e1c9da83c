#include "gradlab/priority.h"

#include <math.h>

/* Each row waits an exponential time. Such waits have no memory, so every waiting row is equally likely to be
 * next, however long it has waited. */
static double score(const gradlab_candidate *row)
{
    return row->last_taken_score + log1p(-gradlab_uniform(row->random));
}

const gradlab_priority priority_random = {
    .about = {"random", "a uniformly random choice of the changed rows"}, .score = score};
