/* A priority: importance sampling (after Zhao and Zhang 2015). A row is drawn with a probability in
 * proportion to its squared change, plus a floor that keeps quiet rows from starving. */
#include <gradlab/plugin.h>
#include <math.h>

typedef struct {
    double floor;
} settings;

static const gradlab_flag flags[] = {{"weight-floor", GRADLAB_NUMBER, offsetof(settings, floor),
                                      "is added to each row's weight", "1e-6", .positive = true},
                                     {0}};

static double squared_change(const gradlab_candidate *row, double value, double last_sent)
{
    (void)row;
    return (value - last_sent) * (value - last_sent);
}

/* Each row waits an exponential time with its weight for a rate, and the shortest wait wins. A wait starts
 * when the last winner's ended, which is fair because such waits have no memory. */
static double score(const gradlab_candidate *row)
{
    double weight = gradlab_sum_cells(row, squared_change) + ((const settings *)row->settings)->floor;
    return row->last_taken_score + log1p(-gradlab_uniform(row->random)) / weight;
}

GRADLAB_PLUGIN(registry)
{
    static const gradlab_priority sampled = {.about = {"sampled",
                                                       "rows at random, weighted by their squared change",
                                                       GRADLAB_FLAGS(flags, settings)},
                                             .flops_per_cell = 3,
                                             .score = score};
    gradlab_add_priority(registry, &sampled);
}
