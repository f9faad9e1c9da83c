/* AdaGrad (Duchi, Hazan and Singer 2011). The sum of squares starts at reach^2, so the first small updates
 * are taken whole and no update is ever enlarged. */
#include "ps/tables/rule.h"

#include <math.h>

static double change(double delta, G_GNUC_UNUSED double missed, double reach, double *squares)
{
    *squares += delta * delta;
    return delta * reach / sqrt(reach * reach + *squares);
}

const ps_rule rule_adagrad = {.about = {"adagrad", "shrink each cell's updates as their squares add up"},
                              .memory = 1,
                              .flops_per_cell = 6,
                              .change = change};
