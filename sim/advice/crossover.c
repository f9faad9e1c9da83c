#include "advice/crossover.h"

#include "options/units.h"
#include "plugins/registry.h"

#include <math.h>

enum { GRID_STEP = 4, LARGEST_BUFFER_BYTES = 1 << 30 };
#define RESOLUTION 1.02

static uint64_t winners_among(const double *times_s, size_t count)
{
    g_assert(count <= 64);
    double least_s = INFINITY;
    for (size_t i = 0; i < count; i++)
        least_s = fmin(least_s, times_s[i]);
    uint64_t winners = 0;
    for (size_t i = 0; i < count; i++)
        winners |= (uint64_t)!crossover_beats(least_s, times_s[i]) << i;
    return winners;
}

static int by_size(const void *a, const void *b)
{
    uint64_t first = ((const reign *)a)->from_bytes, second = ((const reign *)b)->from_bytes;
    return (first > second) - (first < second);
}

static GArray *joined(GArray *points)
{
    g_array_sort(points, by_size);
    GArray *reigns = g_array_new(false, false, sizeof(reign));
    for (guint i = 0; i < points->len; i++) {
        reign point = g_array_index(points, reign, i);
        reign *last = reigns->len ? &g_array_index(reigns, reign, reigns->len - 1) : NULL;
        if (last && last->winners & point.winners)
            *last = (reign){last->from_bytes, point.to_bytes, last->winners & point.winners};
        else
            g_array_append_val(reigns, point);
    }
    return reigns;
}

static void add_grid(GArray *sizes_bytes, const collective_plan *near)
{
    uint64_t top_bytes =
        LARGEST_BUFFER_BYTES / (near->op->carries == COLLECTIVE_VECTOR ? 1 : near->shape.machines);
    top_bytes = MAX(top_bytes, near->size_bytes);
    for (uint64_t size_bytes = 1; size_bytes < top_bytes; size_bytes *= GRID_STEP)
        g_array_append_val(sizes_bytes, size_bytes);
    g_array_append_val(sizes_bytes, top_bytes);
    if (near->size_bytes > 0 && near->size_bytes < top_bytes)
        g_array_append_val(sizes_bytes, near->size_bytes);
}

static void add_midpoints(GArray *sizes_bytes, const GArray *reigns)
{
    for (guint i = 1; i < reigns->len; i++) {
        double below = (double)g_array_index(reigns, reign, i - 1).to_bytes;
        double above = (double)g_array_index(reigns, reign, i).from_bytes;
        uint64_t middle_bytes = (uint64_t)llround(sqrt(below * above));
        if (above > below * RESOLUTION && above - below > 1)
            g_array_append_val(sizes_bytes, middle_bytes);
    }
}

GArray *crossover_search(const collective_plan *near, size_timer timer, const void *context, GError **error)
{
    g_autoptr(GArray) points = g_array_new(false, false, sizeof(reign));
    g_autoptr(GArray) sizes_bytes = g_array_new(false, false, sizeof(uint64_t));
    add_grid(sizes_bytes, near);
    for (;;) {
        g_autoptr(GArray) times_s = g_array_new(false, false, sizeof(double));
        if (!timer(context, sizes_bytes, times_s, error))
            return NULL;
        size_t rivals = times_s->len / sizes_bytes->len;
        for (guint i = 0; i < sizes_bytes->len; i++) {
            uint64_t size_bytes = g_array_index(sizes_bytes, uint64_t, i);
            reign point = {size_bytes, size_bytes,
                           winners_among(&g_array_index(times_s, double, i *rivals), rivals)};
            g_array_append_val(points, point);
        }
        g_autoptr(GArray) reigns = joined(points);
        add_midpoints(g_array_set_size(sizes_bytes, 0), reigns);
        if (sizes_bytes->len == 0)
            return g_steal_pointer(&reigns);
    }
}

void crossover_describe(GString *text, const collective_op *op, const GArray *reigns)
{
    for (guint i = 0; i < reigns->len; i++) {
        const reign *each = &g_array_index(reigns, reign, i);
        g_autofree char *from = units_format((double)each->from_bytes, UNIT_BYTES);
        g_autofree char *to = units_format((double)each->to_bytes, UNIT_BYTES);
        g_string_append_printf(text, "  %10s to %-10s", from, to);
        const char *separator = "  ";
        for (int rival = 0; registry_family(op->algorithms)->members[rival]; rival++) {
            if (each->winners >> rival & 1) {
                g_string_append_printf(text, "%s%s", separator,
                                       registry_family(op->algorithms)->members[rival]->name);
                separator = " = ";
            }
        }
        g_string_append_c(text, '\n');
    }
}
