#include "training/schedule.h"

#include <math.h>

enum { THINNING = 16 }; /* points are at most this fraction of the ticks apart */

typedef int64_t next_point(const training_settings *settings, int64_t ticks);

static int64_t next_thinned(const training_settings *settings, int64_t ticks)
{
    /* Without these, only divergence is left to look for. */
    bool watched = settings->stop.tolerance != 0 || settings->stop.wants_curve || settings->stop.checkpoints;
    int64_t point = 0;
    while (point <= ticks)
        point += MAX(settings->stop.least_gap, 1 + (watched ? point / THINNING : 3 * point));
    return point;
}

static int64_t next_asked(const training_settings *settings, int64_t ticks)
{
    const stopping_settings *stop = &settings->stop;
    int64_t gap = stop->evaluate_every ? stop->evaluate_every : stop->least_gap;
    return stop->evaluate_every || schedule_has_target(settings) ? ticks + gap - ticks % gap
                                                                 : next_thinned(settings, ticks);
}

/* A target is looked for just where the user says. */
static bool rule_has_own_points(const training_settings *settings)
{
    return settings->stop.evaluate_every && settings->stop.tolerance != 0 && !schedule_has_target(settings);
}

int64_t schedule_next(const training_settings *settings, int64_t ticks)
{
    int64_t asked = next_asked(settings, ticks);
    return rule_has_own_points(settings) ? MIN(asked, next_thinned(settings, ticks)) : asked;
}

bool schedule_ends_on_rule(const training_settings *settings, const GArray *curve)
{
    const training_point *last = &g_array_index(curve, training_point, curve->len - 1);
    return !rule_has_own_points(settings) || curve->len == 1 ||
           last->ticks >= next_thinned(settings, last[-1].ticks);
}

/* A round of local steps can end past a point, and then stands for it. */
static GArray *points_of(const training_settings *settings, GArray *curve, next_point *next)
{
    if (!rule_has_own_points(settings))
        return g_array_ref(curve);
    GArray *chosen = g_array_new(false, false, sizeof(training_point));
    int64_t due = 0;
    for (guint i = 0; i < curve->len; i++) {
        const training_point *point = &g_array_index(curve, training_point, i);
        if (point->ticks < due && i + 1 < curve->len)
            continue;
        g_array_append_vals(chosen, point, 1);
        due = next(settings, point->ticks);
    }
    return chosen;
}

GArray *schedule_rule_points(const training_settings *settings, GArray *curve)
{
    return points_of(settings, curve, next_thinned);
}

GArray *schedule_asked_points(const training_settings *settings, GArray *curve)
{
    return points_of(settings, curve, next_asked);
}
