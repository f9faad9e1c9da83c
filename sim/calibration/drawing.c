#include "calibration/drawing.h"

#include "lab/store/files.h"
#include "lab/store/row.h"
#include "report/chart.h"

#include <math.h>

static int by_x(const void *left, const void *right)
{
    double difference = ((const chart_span *)left)->x - ((const chart_span *)right)->x;
    return (difference > 0) - (difference < 0);
}

static bool has_several_counts(const json_t *rows)
{
    for (size_t i = 1; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i), *before = json_array_get(rows, i - 1);
        if (g_str_equal(row_text(row, "benchmark"), row_text(before, "benchmark")) &&
            row_number(row, "machines") > row_number(before, "machines"))
            return true;
    }
    return false;
}

/* Interned, since a chart borrows its labels. */
static const char *label_of(const json_t *row, bool with_count)
{
    g_autofree char *label = with_count ? g_strdup_printf("%s, %.0f ranks", row_text(row, "benchmark"),
                                                          row_number(row, "machines"))
                                        : g_strdup(row_text(row, "benchmark"));
    return g_intern_string(label);
}

static bool is_predicted(const json_t *row)
{
    return json_is_false(json_object_get(row, "fitted"));
}

bool calibration_draw(const json_t *rows, bool residuals, const char *path, GError **error)
{
    g_autoptr(chart) drawn = chart_new();
    drawn->x = (axis){"size", UNIT_BYTES, true, NAN, NAN};
    drawn->y = residuals ? (axis){"error of the simulation (%)", UNIT_NONE, false, NAN, NAN}
                         : (axis){"time", UNIT_SECONDS, true, NAN, NAN};
    chart_add_panel(drawn, is_predicted(json_array_get(rows, json_array_size(rows) - 1)) ? "fitted" : "");
    if (!residuals) {
        chart_add_key(drawn, "measured", LOOK_NEUTRAL, MARK_POINTS);
        chart_add_key(drawn, "simulated", LOOK_NEUTRAL, MARK_LINE);
    }
    const char *label = NULL;
    bool several_counts = has_several_counts(rows);
    chart_mark *points = NULL, *line = NULL;
    for (size_t i = 0, look = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (i > 0 && is_predicted(row) && !is_predicted(json_array_get(rows, i - 1)))
            chart_add_panel(drawn, "predicted");
        if (!points || label != label_of(row, several_counts)) {
            label = label_of(row, several_counts);
            points = chart_add_mark(drawn, MARK_POINTS, (int)++look);
            line = chart_add_mark(drawn, residuals ? MARK_GUIDE : MARK_LINE, (int)look);
            chart_add_key(drawn, label, (int)look, MARK_POINTS);
        }
        double size_bytes = row_number(row, "size_bytes");
        chart_add_point(points, size_bytes,
                        residuals ? 100 * row_number(row, "relative_error") : row_number(row, "measured_s"));
        chart_add_point(line, size_bytes, residuals ? 0 : row_number(row, "simulated_s"));
    }
    for (guint m = 0; m < drawn->marks->len; m++)
        g_array_sort(((chart_mark *)drawn->marks->pdata[m])->spans, by_x);
    g_autoptr(plot) laid_out = chart_lay_out(drawn);
    return plot_output(laid_out, path, error) && files_make_parent(path, error) &&
           plot_draw(&laid_out, 1, error);
}
