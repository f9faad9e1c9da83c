#include "gradlab/priority.h"

/* The score is minus the distance that a cursor circling the rows has gone when it next reaches this one. */
static double score(const gradlab_candidate *row)
{
    uint64_t travelled = (uint64_t)-row->last_taken_score;
    uint64_t ahead = ((uint64_t)row->id + row->rows - travelled % row->rows) % row->rows;
    return -(double)(travelled + ahead + 1);
}

const gradlab_priority priority_round_robin = {.about = {"round-robin", "the changed rows in turn"},
                                               .score = score};
