#include "choice/survey.h"

#include "collectives/algorithm.h"

#include <math.h>

enum { MOST_ROUNDS_SAMPLED = 48 };

typedef struct {
    paths *network;
    const collective_plan *plan;
    GPtrArray *loaded; /* the links that have a load */
    double busiest_s;  /* the longest that one of them needs for it */
} survey;

static void survey_clear(survey *self)
{
    for (guint i = 0; i < self->loaded->len; i++) {
        path_link *link = self->loaded->pdata[i];
        link->load_bytes = link->latency_s = 0;
    }
    g_ptr_array_unref(self->loaded);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(survey, survey_clear)

/* Returns the time that the transfer takes alone. */
static double add_transfer(survey *self, int from, int to, uint64_t size_bytes, int times)
{
    transfer_path path = paths_find(self->network, from, to, size_bytes);
    for (guint i = 0; times && size_bytes && i < path.count; i++) {
        path_link *link = path.steps[i].link;
        if (link->load_bytes == 0)
            g_ptr_array_add(self->loaded, link);
        if (link->load_bytes == 0 || path.latency_s < link->latency_s)
            link->latency_s = path.latency_s;
        link->load_bytes += times * path.steps[i].share * path.load_bytes;
        self->busiest_s =
            MAX(self->busiest_s, link->latency_s + link->load_bytes / link->about.bandwidth_Bps);
    }
    return path.latency_s + path.load_bytes / path.most_Bps;
}

static double adding_s(const survey *self, int rank, const collective_step *step)
{
    return paths_compute_s(self->network, rank, step_flops(self->plan, step));
}

/* Adds the step's sends, and what it receives from ranks outside `first` to `end`, whose sends nobody adds.
 * Returns the longest that one of them takes alone. */
static double add_step(survey *self, int rank, const collective_step *step, int times, int first, int end)
{
    double longest_s = 0;
    for (const collective_move *move = step->moves; move < step->moves + step->count; move++) {
        uint64_t size_bytes = move_blocks(move) * self->plan->block_bytes;
        for (int nth = 0; nth <= move->further_peers; nth++) {
            int peer = move_peer(move, rank, nth);
            if (move->kind == GRADLAB_SEND)
                longest_s = fmax(longest_s, add_transfer(self, rank, peer, size_bytes, times));
            else if (peer < first || peer >= end)
                longest_s = fmax(longest_s, add_transfer(self, peer, rank, size_bytes, times));
        }
    }
    return longest_s;
}

/* A rank's rounds follow one another, and a link carries no more than its bandwidth. */
double survey_least_s(paths *network, const collective_plan *plan, double limit_s)
{
    g_auto(survey) self = {network, plan, g_ptr_array_new()};
    const collective_shape *shape = &plan->shape;
    int first = shape->root - shape->root % shape->ranks_per_node;
    int end = first + MIN(shape->ranks_per_node, shape->machines - first);
    double least_s = 0;
    for (int rank = first; rank < end; rank++) {
        double own_s = 0;
        collective_step step;
        for (int round = 0; round < plan->rounds && least_s <= limit_s; round += 1 + step.same_after) {
            collective_step_of(plan, rank, round, &step);
            int times = 1 + step.same_after;
            own_s += times * (add_step(&self, rank, &step, times, first, end) + adding_s(&self, rank, &step));
            least_s = fmax(least_s, fmax(own_s, self.busiest_s));
        }
    }
    return least_s;
}

double survey_round_s(paths *network, const collective_plan *plan, int round)
{
    g_auto(survey) self = {network, plan, g_ptr_array_new()};
    double longest_s = 0, additions_s = 0;
    for (int rank = 0; rank < plan->shape.machines; rank++) {
        collective_step step;
        collective_step_of(plan, rank, round, &step);
        if (!step.count)
            continue;
        longest_s = fmax(longest_s, add_step(&self, rank, &step, 1, 0, plan->shape.machines));
        additions_s = fmax(additions_s, adding_s(&self, rank, &step));
    }
    return fmax(longest_s, self.busiest_s) + additions_s;
}

double survey_lockstep_s(paths *network, const collective_plan *plan, double limit_s)
{
    int stride = (plan->rounds + MOST_ROUNDS_SAMPLED - 1) / MOST_ROUNDS_SAMPLED;
    double total_s = 0;
    for (int round = 0, count; round < plan->rounds && total_s <= limit_s; round += count) {
        count = collective_like_rounds(plan, round);
        count = MAX(count, MIN(stride, plan->rounds - round));
        /* The golden ratio keeps the samples from falling in step with a schedule that repeats. */
        int sampled = round + (int)(count * fmod(0.5 + 0.6180339887 * round / stride, 1));
        total_s += count * survey_round_s(network, plan, sampled);
    }
    return total_s;
}
