#include "lab/sweep/grid.h"

#include <gsl/gsl_sort_double.h>

bool grid_same_value(const grid_point *one, const grid_point *other, size_t axis)
{
    return one->words[axis] == other->words[axis] && (one->words[axis] || one->at[axis] == other->at[axis]);
}

/* The widest gap between rising values over the narrowest. */
static double unevenness(const double *values, size_t count, bool of_logarithms)
{
    double narrowest = INFINITY, widest = 0;
    for (size_t i = 1; i < count; i++) {
        double gap = of_logarithms ? log(values[i] / values[i - 1]) : values[i] - values[i - 1];
        narrowest = fmin(narrowest, gap);
        widest = fmax(widest, gap);
    }
    return widest / narrowest;
}

/* `values` rise. A zero may head a geometric grid, as in 0, 0.001, 0.01. */
static void space_axis(grid_axis *axis, const double *values, size_t count)
{
    axis->low = values[0];
    axis->high = values[count - 1];
    const double *above_zero = values + (values[0] == 0);
    size_t positives = values[0] < 0 ? 0 : count - (values[0] == 0);
    if (positives >= 2) {
        bool doubles = axis->high >= 2 * above_zero[0];
        bool more_even = unevenness(above_zero, positives, true) < unevenness(values, count, false);
        axis->geometric = positives == 2 ? doubles && (count == 2 || more_even) : more_even;
    }
    if (axis->geometric) {
        axis->stride = log(axis->high / above_zero[0]) / (double)(positives - 1);
    } else if (count > 1) {
        axis->stride = (axis->high - axis->low) / (double)(count - 1);
    }
}

void grid_learn_spacing(grid *self)
{
    g_autofree double *values = g_new(double, self->points->len);
    for (size_t a = 0; a < self->axis_count; a++) {
        size_t numbers = 0, distinct = 0;
        for (size_t i = 0; i < self->points->len; i++)
            if (!grid_at(self, i)->words[a])
                values[numbers++] = grid_at(self, i)->at[a];
        gsl_sort(values, 1, numbers);
        for (size_t i = 0; i < numbers; i++)
            if (i == 0 || values[i] != values[distinct - 1])
                values[distinct++] = values[i];
        if (distinct > 0)
            space_axis(&self->axes[a], values, distinct);
        /* One number beside a word, as in ["auto", 0.1], is tuned but gives no spacing. */
        if (distinct == 1 && numbers < self->points->len && values[0] > 0) {
            self->axes[a].geometric = true;
            self->axes[a].stride = G_LN2;
        }
    }
}

size_t grid_trials(const grid *self)
{
    size_t count = 0;
    for (size_t i = 0; i < self->points->len; i++)
        count += !grid_at(self, i)->refused;
    return count;
}

size_t grid_best(const grid *self)
{
    size_t best = 0;
    for (size_t i = 1; i < self->points->len; i++)
        if (!grid_at(self, i)->refused && score_beats(grid_at(self, i)->score, grid_at(self, best)->score))
            best = i;
    return best;
}

/* Whether it has a score, and a number on every axis that can be moved along. */
static bool can_move(const grid *self, const grid_point *point)
{
    for (size_t a = 0; a < self->axis_count; a++)
        if (self->axes[a].stride > 0 && point->words[a])
            return false;
    return !point->refused;
}

static bool is_lower(const grid *self, const grid_point *one, const grid_point *other)
{
    for (size_t a = 0; a < self->axis_count; a++)
        if (self->axes[a].stride > 0 && one->at[a] != other->at[a])
            return one->at[a] < other->at[a];
    return false;
}

/* The best point that can move. Where all have diverged it is the lowest, since large steps are the usual
 * cause. */
static size_t centre_of(const grid *self)
{
    size_t centre = 0;
    for (size_t i = 1; i < self->points->len; i++) {
        const grid_point *each = grid_at(self, i), *so_far = grid_at(self, centre);
        bool both_worst = score_is_worst(each->score) && score_is_worst(so_far->score);
        if (can_move(self, each) &&
            (!can_move(self, so_far) ||
             (both_worst ? is_lower(self, each, so_far) : score_beats(each->score, so_far->score))))
            centre = i;
    }
    return centre;
}

/* In strides. On a geometric axis, zero counts as one stride from any number. */
static double distance(const grid_axis *axis, double one, double other)
{
    if (!axis->geometric)
        return fabs(one - other) / axis->stride;
    return one == 0 || other == 0 ? one != other : fabs(log(one / other)) / axis->stride;
}

static double shifted(const grid_axis *axis, double value, double strides)
{
    return axis->geometric ? value * exp(strides * axis->stride) : value + strides * axis->stride;
}

static double rounded(double value, int digits)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_snprintf(text, sizeof text, "%.*g", digits, value);
    return g_ascii_strtod(text, NULL);
}

/* What a person would type: the value if it is short already, as 512 and 0.125 are, and otherwise the
 * shortest number within a tenth of `room`, which is in strides. */
static double typable(const grid_axis *axis, double value, double room)
{
    if (axis->whole)
        return round(value);
    if (!axis->geometric && fabs(value) < 1e-9 * room * axis->stride)
        return 0;
    if (rounded(value, 4) == rounded(value, 12))
        return rounded(value, 4);
    int digits = 1;
    while (digits < DBL_DIG && distance(axis, value, rounded(value, digits)) > room / 10)
        digits++;
    return rounded(value, digits);
}

/* A side is -1 for downwards and 1 for upwards. */
static const grid_point *outermost(const grid *self, size_t a, int side)
{
    const grid_point *found = NULL;
    for (size_t i = 0; i < self->points->len; i++) {
        const grid_point *each = grid_at(self, i);
        if (!each->words[a] && (!found || side * each->at[a] > side * found->at[a]))
            found = each;
    }
    return found;
}

/* How many strides that side has grown by. */
static double growth(const grid *self, size_t a, int side)
{
    const grid_axis *axis = &self->axes[a];
    return round(distance(axis, side < 0 ? axis->low : axis->high, outermost(self, a, side)->at[a]));
}

/* The next value past all that were tried, or NAN at a limit. It is counted from the first grid, so that
 * rounding does not add up. */
static double beyond(const grid *self, size_t a, int side)
{
    const grid_axis *axis = &self->axes[a];
    const grid_point *last = outermost(self, a, side);
    double end = side < 0 ? axis->low : axis->high, edge = last->at[a];
    double value = typable(axis, shifted(axis, end, side * (growth(self, a, side) + 1)), 1);
    if (axis->whole && side * value <= side * edge)
        value = edge + side;
    if (axis->positive && value <= 0)
        value = axis->whole ? 1 : edge / 2;
    value = CLAMP(value, axis->least, axis->most);
    return !last->refused && isfinite(value) && side * value > side * edge ? value : NAN;
}

/* A tie with a point further in shows a plateau, along which widening would gain nothing. */
static bool is_at_edge(const grid *self, const grid_point *centre, size_t a, int side)
{
    if (score_is_worst(centre->score))
        return side < 0;
    double edge = outermost(self, a, side)->at[a];
    for (size_t i = 0; i < self->points->len; i++) {
        const grid_point *each = grid_at(self, i);
        if (can_move(self, each) && !score_clearly_beats(centre->score, each->score) && each->at[a] != edge)
            return false;
    }
    return true;
}

/* Of the open edges, the one that has grown least, so that no setting takes all the trials. */
static bool step_outwards(const grid *self, bool only_from_edge, grid_move *move)
{
    size_t centre = centre_of(self);
    double least_growth = INFINITY;
    for (size_t a = 0; a < self->axis_count; a++) {
        for (int side = -1; side <= 1; side += 2) {
            if (self->axes[a].stride == 0 || isnan(beyond(self, a, side)) ||
                growth(self, a, side) >= least_growth ||
                (only_from_edge && !is_at_edge(self, grid_at(self, centre), a, side)))
                continue;
            least_growth = growth(self, a, side);
            *move = (grid_move){centre, a, beyond(self, a, side)};
        }
    }
    return least_growth < INFINITY;
}

bool grid_widen(const grid *self, grid_move *move)
{
    return step_outwards(self, true, move);
}

/* The nearest point on that side along one axis, or NULL. With `in_line` it agrees on all the others. */
static const grid_point *neighbour(const grid *self, const grid_point *centre, size_t a, int side,
                                   bool in_line)
{
    const grid_point *found = NULL;
    for (size_t i = 0; i < self->points->len; i++) {
        const grid_point *each = grid_at(self, i);
        bool nearer =
            side * each->at[a] > side * centre->at[a] && (!found || side * each->at[a] < side * found->at[a]);
        for (size_t other = 0; nearer && in_line && other < self->axis_count; other++)
            nearer = other == a || grid_same_value(each, centre, other);
        found = nearer ? each : found;
    }
    return found;
}

/* NAN if there is no value between them. */
static double between(const grid_axis *axis, double one, double other)
{
    double low = fmin(one, other), high = fmax(one, other);
    double middle = !axis->geometric ? (low + high) / 2
                    : low == 0       ? shifted(axis, high, -1)
                                     : sqrt(low * high);
    middle = typable(axis, middle, distance(axis, low, high));
    return middle > low && middle < high ? middle : NAN;
}

bool grid_refine(const grid *self, grid_move *move)
{
    size_t from = centre_of(self);
    const grid_point *centre = grid_at(self, from), *chosen = NULL;
    double widest = -INFINITY;
    for (size_t a = 0; a < self->axis_count; a++) {
        const grid_axis *axis = &self->axes[a];
        for (int side = -1; side <= 1; side += 2) {
            const grid_point *in_line = neighbour(self, centre, a, side, true);
            const grid_point *next = in_line ? in_line : neighbour(self, centre, a, side, false);
            if (axis->stride == 0 || !next)
                continue;
            /* A centre that has left the first grid has open sides, which count as the widest gaps. Others
             * are compared in halvings, and the better neighbour decides between equals. */
            double value = in_line ? between(axis, centre->at[a], next->at[a]) : next->at[a];
            double width = in_line ? round(log2(distance(axis, centre->at[a], next->at[a]))) : INFINITY;
            if (isnan(value) || width < widest ||
                (chosen && width == widest &&
                 (next->refused || (!chosen->refused && !score_beats(next->score, chosen->score)))))
                continue;
            chosen = next;
            widest = width;
            *move = (grid_move){from, a, value};
        }
    }
    return chosen || step_outwards(self, false, move);
}
