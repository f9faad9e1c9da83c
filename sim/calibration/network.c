#include "calibration/network.h"

#include "calibration/fit.h"
#include "calibration/library_fit.h"
#include "calibration/sockets.h"
#include "options/units.h"
#include "platform/file.h"
#include "studies/collective.h"

#include <math.h>

static bool fit_ping_pong(const evidence *from, const benchmark *timed, hold_out held, link_curve *curve,
                          GError **error)
{
    g_autoptr(GArray) points = timings_by_size(timed->timings);
    for (guint sizes = points->len, i = sizes; i-- > 0;)
        if (holds_out(held, from, timed, i, sizes))
            g_array_remove_index(points, i);
    if (points->len < 2 || points->len > FIT_MOST_SIZES)
        return fail_input(error, "a fit needs transfers of 2 to %d sizes, and the %s has %u", FIT_MOST_SIZES,
                          benchmark_name(timed), points->len);
    *curve = fit_curve((const timing *)points->data, points->len);
    /* What a line through large sizes has left at size 0 is no latency of small ones. */
    if (!from->shows_latency) {
        timing smallest = g_array_index(points, timing, 0);
        int kept = MIN(curve->count, LINK_MOST_PIECES - 1);
        if (curve->pieces[0].latency_s > 0 && smallest.size_bytes > 0) {
            memmove(curve->pieces + 1, curve->pieces, kept * sizeof *curve->pieces);
            curve->count = kept + 1;
            curve->pieces[0] = (link_piece){0, 0, fmax(smallest.size_bytes / smallest.time_s, 1)};
            curve->pieces[1].from_bytes = smallest.size_bytes;
        }
    }
    return true;
}

network *network_fit(const evidence *from, hold_out held, stage_cache *cache, GError **error)
{
    g_autofree network *self = g_new0(network, 1);
    platform_settings *links = &self->links;
    links->ranks_per_node = from->ranks_per_node;
    links->tuning = &self->tuning;
    if ((from->outer_is_fixed && !fit_ping_pong(from, from->outer, held, &links->curve, error)) ||
        (from->inside && !fit_ping_pong(from, from->inside, held, &links->inner_curve, error)))
        return NULL;
    if (from->main_op) {
        g_autoptr(GPtrArray) samples = samples_new(from, held, links, cache, error);
        if (!samples)
            return NULL;
        library_fit(from, samples, links, &self->tuning);
    }
    return g_steal_pointer(&self);
}

double network_estimate_s(const network *self, const evidence *from, const benchmark *timed,
                          double size_bytes, stage_cache *cache, collective_plan *plan)
{
    if (!timed->op || timed->machines < 2) {
        link_piece met =
            (timed == from->inside ? platform_inner_link : platform_outer_link)(&self->links, size_bytes);
        return met.latency_s + size_bytes / met.bandwidth_Bps;
    }
    collective_request request = collective_request_of_bytes(timed->machines, (uint64_t)size_bytes);
    request.ranks_per_node = from->ranks_per_node;
    request.rates.reduce_rate_Bps = from->reduce_rate_Bps;
    collective_plan chosen;
    if (!tuned_fastest(&chosen, cache, &self->links, timed->op, &request))
        return NAN;
    if (plan)
        *plan = chosen;
    return stages_time_s(cache, &chosen, &self->links, from->reduce_rate_Bps);
}

static void set_quantity(json_t *options, const char *name, double value, unit kind)
{
    g_autofree char *text = units_format(value, kind);
    json_object_set_new(options, name, json_string(text));
}

/* The plain latency and bandwidth, which formulas use, are those of the smallest and the largest messages. */
static void add_link(json_t *document, const link_curve *curve, bool inner)
{
    json_t *options = json_object_get(document, "options");
    set_quantity(options, inner ? "inner-latency" : "latency", curve->pieces[0].latency_s, UNIT_SECONDS);
    set_quantity(options, inner ? "inner-bandwidth" : "bandwidth",
                 curve->pieces[curve->count - 1].bandwidth_Bps, UNIT_BYTES_PER_SECOND);
    json_object_set_new(document, inner ? "inner_pieces" : "pieces", platform_file_pieces(curve));
}

json_t *network_document(const network *self, const evidence *from)
{
    const char *measured = from->main_op ? from->main_op->about.name : benchmark_name(from->outer);
    json_t *document = json_pack("{si so s{}}", "format", PLATFORM_FILE_FORMAT, "summary",
                                 json_sprintf("calibrated on a measured %s", measured), "options");
    if (from->in_one_node)
        json_object_set_new(document, "one_node", json_true());
    else
        add_link(document, &self->links.curve, false);
    if (from->outer_is_fixed)
        sockets_calibrate(&self->links.curve, from->outer->timings, json_object_get(document, "options"));
    if (from->ranks_per_node > 1) {
        json_object_set_new(json_object_get(document, "options"), "ranks-per-node",
                            json_integer(from->ranks_per_node));
        add_link(document, &self->links.inner_curve, true);
    }
    json_object_set_new(document, "collectives", tuning_to_json(&self->tuning));
    return document;
}
