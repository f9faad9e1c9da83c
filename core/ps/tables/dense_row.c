#include "ps/tables/row.h"
#include "support/simd.h"

#include <math.h>

/* Cells in a message follow a 4-byte id. */
typedef double double_cell __attribute__((aligned(4)));
typedef float float_cell;

// NOLINTBEGIN(bugprone-macro-parentheses): `cell` is a type
#define DENSE_KIND(kind, cell, absolute)                                                                     \
    static double kind##_get(ps_cells cells, uint32_t column)                                                \
    {                                                                                                        \
        return ((const cell *)cells.data)[column];                                                           \
    }                                                                                                        \
    static void kind##_inc(ps_row row, uint32_t column, double delta)                                        \
    {                                                                                                        \
        ((cell *)row.storage)[column] += (cell)delta;                                                        \
    }                                                                                                        \
    KERNEL static void kind##_add(ps_row row, ps_cells deltas)                                               \
    {                                                                                                        \
        cell *restrict values = row.storage;                                                                 \
        const cell *restrict added = deltas.data;                                                            \
        for (size_t i = 0; i < deltas.count; i++)                                                            \
            values[i] += added[i];                                                                           \
    }                                                                                                        \
    KERNEL static uint32_t kind##_take_change(ps_row row, ps_cells base, double weight, void *deltas)        \
    {                                                                                                        \
        cell *restrict values = row.storage, *restrict change = deltas;                                      \
        const cell *restrict before = base.data;                                                             \
        if (memcmp(values, before, base.count * sizeof(cell)) == 0)                                          \
            return 0;                                                                                        \
        for (size_t i = 0; i < base.count; i++)                                                              \
            change[i] = (cell)weight * (values[i] - before[i]);                                              \
        /* A loop of its own: a fused multiply-add would round unlike the server's addition. */              \
        for (size_t i = 0; i < base.count; i++)                                                              \
            values[i] = before[i] + change[i];                                                               \
        return base.count;                                                                                   \
    }                                                                                                        \
    KERNEL static double kind##_magnitude(ps_cells row, ps_cells base, bool relative)                        \
    {                                                                                                        \
        const cell *values = row.data, *before = base.data;                                                  \
        cell sum = 0, share = relative;                                                                      \
        _Pragma("omp simd reduction(+ : sum)") for (size_t i = 0; i < row.count; i++)                        \
        {                                                                                                    \
            cell scale = share * absolute(before[i]);                                                        \
            sum += absolute(values[i] - before[i]) / (scale + (cell)(scale == 0));                           \
        }                                                                                                    \
        return sum;                                                                                          \
    }                                                                                                        \
    const ps_kind kind = {.cell_bytes = sizeof(cell),                                                        \
                          .get = kind##_get,                                                                 \
                          .inc = kind##_inc,                                                                 \
                          .add = kind##_add,                                                                 \
                          .take_change = kind##_take_change,                                                 \
                          .magnitude = kind##_magnitude}
// NOLINTEND(bugprone-macro-parentheses)

DENSE_KIND(ps_doubles, double_cell, fabs);
DENSE_KIND(ps_floats, float_cell, fabsf);
