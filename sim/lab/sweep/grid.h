/* The points at which one rival has been tried, and where to try it next. A point has a value for each tuned
 * setting. The search moves one setting at a time from the best point, and depends on nothing but the points
 * and their scores, so a restarted sweep retraces it. */
#pragma once

#include "lab/sweep/score.h"

enum { GRID_MOST_AXES = 8 };

typedef struct {
    double least, most; /* inclusive */
    bool positive, whole;

    /* From grid_learn_spacing. */
    double low, high; /* the ends of the first grid */
    double stride;    /* its mean spacing, of logarithms if geometric; 0 where there is no line to move on */
    bool geometric;
} grid_axis;

typedef struct {
    double at[GRID_MOST_AXES];         /* NAN for a word, such as `auto` or `adam` */
    const char *words[GRID_MOST_AXES]; /* interned; NULL for a number */
    score score;
    bool refused; /* it could not be run: it bounds the search, but has no score and is no trial */
} grid_point;

typedef struct {
    size_t axis_count;
    grid_axis axes[GRID_MOST_AXES];
    GArray *points; /* of grid_point */
} grid;

/* A new point: the one at index `from`, with another value on one axis. */
typedef struct {
    size_t from, axis;
    double value;
} grid_move;

static inline grid_point *grid_at(const grid *self, size_t index)
{
    return &g_array_index(self->points, grid_point, index);
}

bool grid_same_value(const grid_point *one, const grid_point *other, size_t axis);

/* Call it once, with the points of the first grid. */
void grid_learn_spacing(grid *self);

size_t grid_trials(const grid *self);

/* The index of the best point; the first of several that tie. */
size_t grid_best(const grid *self);

/* A step past the edge at which the best point lies. False if it lies at none, or only at limits. */
bool grid_widen(const grid *self, grid_move *move);

/* A point in the widest gap beside the best one. False if no value is left there. */
bool grid_refine(const grid *self, grid_move *move);
