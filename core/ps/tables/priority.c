#include "ps/tables/priority.h"

/* clang-format off */
#define PRIORITIES(X) \
    X(priority_random) \
    X(priority_round_robin) \
    X(priority_magnitude) \
    X(priority_relative_magnitude) \
    /* end */
/* clang-format on */

FAMILY(ps_priorities, "priority", ps_priority, PRIORITIES);
