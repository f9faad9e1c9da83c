#include "optimizers/rule.h"

enum { LANES = 32 };

KERNEL double euclidean_length(const gradlab_tensor *tensor)
{
    /* Several sums, so that no addition waits for the last; in doubles, so that no float's square overflows.
     */
    double sums[LANES] = {0}, sum = 0;
    GRADLAB_WITH_REAL(tensor->kind, {
        const real *cells = tensor->cells;
        size_t i = 0;
        for (; i + LANES <= tensor->count; i += LANES)
            _Pragma("GCC unroll 32") for (int lane = 0; lane < LANES; lane++) sums[lane] +=
                (double)cells[i + lane] * cells[i + lane];
        for (; i < tensor->count; i++)
            sum += (double)cells[i] * cells[i];
    });
    for (int lane = 0; lane < LANES; lane++)
        sum += sums[lane];
    return sqrt(sum);
}
