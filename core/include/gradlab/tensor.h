/* Tensors, which are views of cells that belong to someone else, and named state. */
#pragma once

#include "gradlab/tables.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { GRADLAB_MOST_AXES = 4 };

typedef struct {
    void *cells;           /* the last axis varies fastest */
    gradlab_row_kind kind; /* GRADLAB_DOUBLES or GRADLAB_FLOATS */
    size_t count;          /* the product of the shape */
    const char *name;
    int axes;
    size_t shape[GRADLAB_MOST_AXES];
    bool hidden; /* the weights of a hidden layer, as opposed to an embedding, an output layer or a bias */
} gradlab_tensor;

static inline size_t gradlab_cell_bytes(gradlab_row_kind kind)
{
    return kind == GRADLAB_DOUBLES ? sizeof(double) : sizeof(float);
}

/* One cell, in either precision. */
static inline double gradlab_at(const gradlab_tensor *tensor, size_t cell)
{
    return tensor->kind == GRADLAB_DOUBLES ? ((const double *)tensor->cells)[cell]
                                           : ((const float *)tensor->cells)[cell];
}

static inline void gradlab_put(const gradlab_tensor *tensor, size_t cell, double value)
{
    if (tensor->kind == GRADLAB_DOUBLES)
        ((double *)tensor->cells)[cell] = value;
    else
        ((float *)tensor->cells)[cell] = (float)value;
}

/* For a loop that must be fast: compiles the statements twice, with `real` as double and as float, and runs
 * those of that kind. */
#define GRADLAB_WITH_REAL(kind, ...)                                                                         \
    do {                                                                                                     \
        if ((kind) == GRADLAB_DOUBLES) {                                                                     \
            typedef double real;                                                                             \
            __VA_ARGS__                                                                                      \
        } else {                                                                                             \
            typedef float real;                                                                              \
            __VA_ARGS__                                                                                      \
        }                                                                                                    \
    } while (0)

/* to += weight * from, and to = weight * from. The two have the same kind and count, and may be the same. */
void gradlab_add(const gradlab_tensor *to, double weight, const gradlab_tensor *from);
void gradlab_assign(const gradlab_tensor *to, double weight, const gradlab_tensor *from);

/* All that an optimizer, a codec or a method remembers. Checkpoints store and restore it by name. */
typedef struct gradlab_state gradlab_state;

/* The vector of that name, which is zeros at first and lasts as long as the run. Within a run a name keeps
 * its kind and its count. */
gradlab_tensor gradlab_remember(gradlab_state *state, const char *name, gradlab_row_kind kind, size_t count);
/* The same with the kind and the shape of another tensor. */
gradlab_tensor gradlab_remember_like(gradlab_state *state, const char *name, const gradlab_tensor *like);

#ifdef __cplusplus
}
#endif
