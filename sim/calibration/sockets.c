/* Let a lone transfer take L + w, with w on the wire. The simulation then gives
 *
 *     a round of an exchange    L + 2w / duplex
 *     a round of a ring         L + 2w / duplex + min(w / 2, queue / B)
 *     the first of two sends    L + w + max(0, min(overlap w, buffer / B) - queue / B - L)
 *
 * where the queue and the overlap are 0 below the eager limit. These timings scatter widely, so each
 * figure is the one with the least sum of absolute relative errors, among those that match one size. */
#include "calibration/sockets.h"

#include "calibration/fit.h"
#include "options/units.h"

#include <math.h>

/* Less than this is within the scatter of a quiet network. */
static const double LEAST_SLOWDOWN = 1.03, LEAST_OVERLAP = 0.1, LEAST_WAIT_SHARE = 0.1;
/* Both directions are judged at sizes from this share of the largest, where bandwidth decides the time. */
static const double LARGE_SHARE = 1.0 / 16;
/* A few packets take a time that depends on bursts and interrupts, and not on the link's queues. */
static const double LEAST_BYTES = 16384;
/* An effect that is seen at fewer sizes may be chance. */
enum { LEAST_SIZES = 2 };

typedef struct {
    double size_bytes, time_s, latency_s, wire_s;
} sample;

typedef struct {
    GArray *samples;
    double bandwidth_Bps;
    double (*time_s)(const socket_settings *sockets, const sample *at, double bandwidth_Bps);
    /* Sets the pattern's own figure so that it gives this sample's time, if that is a real effect. */
    void (*match)(socket_settings *sockets, const sample *at, double bandwidth_Bps);
} pattern;

static double exchange_s(const socket_settings *sockets, const sample *at, G_GNUC_UNUSED double bandwidth_Bps)
{
    return at->latency_s + at->wire_s * (sockets_share_directions(sockets) ? 2 / sockets->duplex : 1);
}

static void match_exchange(socket_settings *sockets, const sample *at, G_GNUC_UNUSED double bandwidth_Bps)
{
    double slowdown = (at->time_s - at->latency_s) / at->wire_s;
    sockets->duplex = slowdown >= LEAST_SLOWDOWN ? fmax(2 / slowdown, 1) : 0;
}

static double ring_s(const socket_settings *sockets, const sample *at, double bandwidth_Bps)
{
    return exchange_s(sockets, at, bandwidth_Bps) +
           fmin(at->wire_s / 2, sockets_handshake_bytes(sockets, (uint64_t)at->size_bytes) / bandwidth_Bps);
}

static void match_ring(socket_settings *sockets, const sample *at, double bandwidth_Bps)
{
    double wait_s = fmin(at->time_s - exchange_s(sockets, at, bandwidth_Bps), at->wire_s / 2);
    sockets->handshake_queue_bytes =
        wait_s >= LEAST_WAIT_SHARE * at->wire_s ? (uint64_t)round(wait_s * bandwidth_Bps) : 0;
}

static double first_of_two_s(const socket_settings *sockets, const sample *at, double bandwidth_Bps)
{
    double left_s = sockets_overlap(sockets, (uint64_t)at->size_bytes) * at->wire_s,
           wait_s = sockets_handshake_bytes(sockets, (uint64_t)at->size_bytes) / bandwidth_Bps;
    return at->wire_s + fmax(at->latency_s, left_s - wait_s);
}

/* The share of the first send that was left when the second was posted. */
static double overlap_seen(const socket_settings *sockets, const sample *at, double bandwidth_Bps)
{
    if (at->time_s - at->latency_s < (1 + LEAST_OVERLAP) * at->wire_s)
        return 0;
    return fmin((at->time_s + (double)sockets->handshake_queue_bytes / bandwidth_Bps) / at->wire_s - 1, 1);
}

static void match_overlap(socket_settings *sockets, const sample *at, double bandwidth_Bps)
{
    sockets->send_overlap = overlap_seen(sockets, at, bandwidth_Bps);
}

static void match_buffer(socket_settings *sockets, const sample *at, double bandwidth_Bps)
{
    sockets->send_buffer_bytes = (uint64_t)ceil(overlap_seen(sockets, at, bandwidth_Bps) * at->size_bytes);
    sockets->send_overlap = sockets->send_buffer_bytes > 0;
}

/* Where latency is most of the time, the wire's part cannot be told. */
static GArray *samples_of(const GArray *timings, traffic_kind kind, const link_curve *link,
                          double least_share)
{
    GArray *samples = g_array_new(false, false, sizeof(sample));
    g_autoptr(GArray) timed = g_array_new(false, false, sizeof(timing));
    for (guint i = 0; i < timings->len; i++) {
        const timing *row = &g_array_index(timings, timing, i);
        if (row->traffic_s[kind] > 0)
            g_array_append_vals(timed, &(timing){row->size_bytes, row->traffic_s[kind]}, 1);
    }
    if (!timed->len)
        return samples;
    g_autoptr(GArray) medians = timings_by_size(timed);
    const timing *first = (const timing *)medians->data, *end = first + medians->len;
    const platform_settings platform = {.curve = *link};
    for (const timing *each = first; each < end; each++) {
        link_piece piece = platform_outer_link(&platform, each->size_bytes);
        sample made = {each->size_bytes, each->time_s, piece.latency_s,
                       each->size_bytes / piece.bandwidth_Bps};
        if (made.wire_s > made.latency_s &&
            each->size_bytes >= fmax(LEAST_BYTES, least_share * end[-1].size_bytes))
            g_array_append_val(samples, made);
    }
    return samples;
}

static double error_of(const pattern *self, const socket_settings *sockets)
{
    double sum = 0;
    for (guint i = 0; i < self->samples->len; i++) {
        const sample *at = &g_array_index(self->samples, sample, i);
        sum += fabs(self->time_s(sockets, at, self->bandwidth_Bps) / at->time_s - 1);
    }
    return sum;
}

/* Sets the pattern's own figure, which starts at 0, and returns the error that is left. */
static double fit_pattern(const pattern *self, socket_settings *sockets)
{
    double least = error_of(self, sockets);
    const sample *samples = (const sample *)self->samples->data;
    guint first = 0, count = self->samples->len;
    while (first < count && samples[first].size_bytes < (double)sockets->eager_limit_bytes)
        first++;
    for (guint i = first; i < count && count - first >= LEAST_SIZES; i++) {
        socket_settings tried = *sockets;
        self->match(&tried, &samples[i], self->bandwidth_Bps);
        double error = error_of(self, &tried);
        if (error < least) {
            least = error;
            *sockets = tried;
        }
    }
    return least;
}

/* A large buffer lets a share of any message overlap, and a small one a number of bytes. */
static double fit_overlap(const pattern *fan_out, socket_settings *sockets)
{
    pattern buffered = *fan_out;
    buffered.match = match_buffer;
    socket_settings by_bytes = *sockets;
    double of_share = fit_pattern(fan_out, sockets), of_bytes = fit_pattern(&buffered, &by_bytes);
    if (of_bytes < of_share)
        *sockets = by_bytes;
    return fmin(of_share, of_bytes);
}

/* Fits with each of the pattern's sizes as the eager limit, and returns the best. */
static socket_settings fit_from_some_size(const pattern *self,
                                          double (*fit)(const pattern *, socket_settings *),
                                          socket_settings start)
{
    socket_settings best = start;
    double least = INFINITY;
    for (guint i = 0; i < self->samples->len; i++) {
        socket_settings tried = start;
        tried.eager_limit_bytes = (uint64_t)g_array_index(self->samples, sample, i).size_bytes;
        double error = fit(self, &tried);
        if (error < least) {
            least = error;
            best = tried;
        }
    }
    return best;
}

static socket_settings fit_sockets(const link_curve *link, const GArray *timings)
{
    double bandwidth_Bps = link->pieces[link->count - 1].bandwidth_Bps;
    g_autoptr(GArray) exchanges = samples_of(timings, TRAFFIC_EXCHANGE, link, LARGE_SHARE),
                      rings = samples_of(timings, TRAFFIC_RING, link, 0),
                      fan_outs = samples_of(timings, TRAFFIC_FIRST_OF_TWO, link, 0);
    socket_settings both_ways = {.send_buffer_bytes = SOCKETS_USUAL_BUFFER_BYTES};
    fit_pattern(&(pattern){exchanges, bandwidth_Bps, exchange_s, match_exchange}, &both_ways);

    /* The eager limit is where handshakes begin. Without any, it is where overlaps do. */
    pattern ring = {rings, bandwidth_Bps, ring_s, match_ring},
            fan_out = {fan_outs, bandwidth_Bps, first_of_two_s, match_overlap};
    socket_settings fitted = fit_from_some_size(&ring, fit_pattern, both_ways);
    if (fitted.handshake_queue_bytes)
        fit_overlap(&fan_out, &fitted);
    else
        fitted = fit_from_some_size(&fan_out, fit_overlap, both_ways);
    return fitted;
}

static void set_share(json_t *options, const char *name, double value)
{
    json_object_set_new(options, name, json_sprintf("%.4g", value));
}

static void set_size(json_t *options, const char *name, uint64_t size_bytes)
{
    g_autofree char *text = units_exact((double)size_bytes, UNIT_BYTES);
    json_object_set_new(options, name, json_string(text));
}

void sockets_calibrate(const link_curve *link, const GArray *timings, json_t *options)
{
    const socket_settings fitted = fit_sockets(link, timings), *self = &fitted;
    if (sockets_share_directions(self))
        set_share(options, "duplex", self->duplex);
    if (self->send_overlap > 0)
        set_share(options, "send-overlap", self->send_overlap);
    if (self->send_overlap > 0 && self->send_buffer_bytes != SOCKETS_USUAL_BUFFER_BYTES)
        set_size(options, "send-buffer", self->send_buffer_bytes);
    if (self->handshake_queue_bytes)
        set_size(options, "handshake-queue", self->handshake_queue_bytes);
    if (sockets_queue(self))
        set_size(options, "eager-limit", self->eager_limit_bytes);
}
