#include "choice/stages.h"

#include "collectives/algorithm.h"

#include <math.h>

/* Rounds that the schedule does not declare alike are looked at one by one, until a long run of them shows
 * that the plan has a round for each rank. From there each look stands for this share of the run so far. */
enum { EXACT_ROUNDS = 48, ROUNDS_PER_LOOK = 8 };

/* Counts a move's messages to ranks of the same node, and to others. */
static void count_peers(const collective_shape *shape, int rank, const collective_move *move,
                        int messages[LEVELS])
{
    int first = rank / shape->ranks_per_node * shape->ranks_per_node;
    int last = first + shape->ranks_per_node - 1, far = move_peer(move, rank, move->further_peers);
    messages[LEVEL_INNER] = MAX(MIN(MAX(move->peer, far), last) - MAX(MIN(move->peer, far), first) + 1, 0);
    messages[LEVEL_OUTER] = move->further_peers + 1 - messages[LEVEL_INNER];
}

static stage stage_of_round(const collective_plan *plan, int round, int *like_rounds)
{
    stage found = {0};
    double loads[LEVELS][2]; /* received and sent, by the current node and rank */
    *like_rounds = plan->rounds - round;
    for (int rank = 0; rank < plan->shape.machines; rank++) {
        loads[LEVEL_INNER][0] = loads[LEVEL_INNER][1] = 0;
        if (rank % plan->shape.ranks_per_node == 0)
            loads[LEVEL_OUTER][0] = loads[LEVEL_OUTER][1] = 0;
        collective_step step;
        collective_step_of(plan, rank, round, &step);
        *like_rounds = MIN(*like_rounds - 1, step.same_after) + 1;
        for (const collective_move *move = step.moves; move < step.moves + step.count; move++) {
            int messages[LEVELS];
            count_peers(&plan->shape, rank, move, messages);
            found.messages += (move->kind == GRADLAB_SEND) * (move->further_peers + 1.0);
            for (link_level level = 0; level < LEVELS; level++) {
                if (!messages[level])
                    continue;
                double blocks = move_blocks(move), *load = &loads[level][move->kind == GRADLAB_SEND];
                *load += messages[level] * blocks;
                found.message[level] = MAX(found.message[level], blocks);
                found.load[level] = MAX(found.load[level], *load);
            }
        }
    }
    return found;
}

static void add_stage(GArray *stages, stage more)
{
    for (guint i = 0; i < stages->len; i++) {
        stage *known = &g_array_index(stages, stage, i);
        bool same = true;
        for (link_level level = 0; level < LEVELS; level++)
            same &= known->message[level] == more.message[level] && known->load[level] == more.load[level];
        if (same) {
            known->rounds += more.rounds;
            known->messages += more.messages;
            return;
        }
    }
    g_array_append_val(stages, more);
}

static GArray *find_stages(const collective_plan *plan)
{
    GArray *stages = g_array_new(false, false, sizeof(stage));
    for (int round = 0, run = 0, like_rounds; round < plan->rounds;) {
        stage found = stage_of_round(plan, round, &like_rounds);
        int stride = run < EXACT_ROUNDS + 2 * plan->shape.ranks_per_node ? 1 : run / ROUNDS_PER_LOOK;
        found.rounds = MIN(MAX(like_rounds, stride), plan->rounds - round);
        run = like_rounds > EXACT_ROUNDS ? 0 : run + found.rounds;
        round += found.rounds;
        found.messages *= found.rounds;
        add_stage(stages, found);
    }
    return stages;
}

stage_cache *stage_cache_new(void)
{
    return g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
                                 (GDestroyNotify)g_array_unref);
}

const GArray *stages_of(stage_cache *cache, const collective_plan *plan)
{
    const collective_shape *shape = &plan->shape;
    const intptr_t fields[] = {(intptr_t)plan->algorithm,
                               shape->machines,
                               shape->root,
                               shape->ranks_per_node,
                               shape->pieces,
                               shape->blocks,
                               shape->cards};
    g_autoptr(GBytes) key = g_bytes_new(fields, sizeof fields);
    GArray *stages = g_hash_table_lookup(cache, key);
    if (!stages)
        g_hash_table_insert(cache, g_steal_pointer(&key), stages = find_stages(plan));
    return stages;
}

double stages_work(stage_cache *cache, const collective_plan *plan)
{
    const GArray *stages = stages_of(cache, plan);
    double messages = 0;
    for (guint i = 0; i < stages->len; i++)
        messages += g_array_index(stages, stage, i).messages;
    return fmax(messages, (double)plan->rounds * plan->shape.machines);
}

link_piece stage_link(const stage *self, link_level level, const platform_settings *links, double block_bytes)
{
    return (level == LEVEL_OUTER ? platform_outer_link
                                 : platform_inner_link)(links, self->message[level] * block_bytes);
}

static double stage_level_s(const stage *self, link_level level, const platform_settings *links,
                            double block_bytes)
{
    if (self->message[level] == 0)
        return 0;
    link_piece met = stage_link(self, level, links, block_bytes);
    return met.latency_s + self->load[level] * block_bytes / met.bandwidth_Bps;
}

double stages_time_s(stage_cache *cache, const collective_plan *plan, const platform_settings *links,
                     double reduce_rate_Bps)
{
    const GArray *stages = stages_of(cache, plan);
    double time_s = collective_model(plan, &(collective_rates){.reduce_rate_Bps = reduce_rate_Bps}).total_s;
    for (guint i = 0; i < stages->len; i++) {
        const stage *each = &g_array_index(stages, stage, i);
        time_s += each->rounds * fmax(stage_level_s(each, LEVEL_OUTER, links, (double)plan->block_bytes),
                                      stage_level_s(each, LEVEL_INNER, links, (double)plan->block_bytes));
    }
    return time_s;
}

static double size_bytes_of(const collective_op *op, const collective_request *request)
{
    return (double)request->count *
           (double)(op->reduces ? request->reduction->element_bytes : MAX(request->element_bytes, 1));
}

bool tuned_plan(collective_plan *plan, const collective_op *op, tuned_algorithm tuned,
                collective_request request)
{
    request.chooser = NULL;
    if (tuned.algorithm->fill_rounds && request.pieces == 0) {
        double pieces = tuned.piece_bytes > 0 ? size_bytes_of(op, &request) / tuned.piece_bytes : 1;
        request.pieces =
            collective_useful_pieces(op, tuned.algorithm, &request, exp2(ceil(log2(fmax(pieces, 1)))));
    }
    return collective_plan_with(plan, op, tuned.algorithm, &request, NULL);
}

static bool fastest_of_range(collective_plan *plan, stage_cache *cache, const platform_settings *platform,
                             const tuned_op *known, const collective_request *request)
{
    const collective_op *op = known->op;
    const tuned_range *range = tuning_range(known, size_bytes_of(op, request));
    double best_s = INFINITY;
    for (int i = 0; i < range->count; i++) {
        collective_plan rival;
        if (!tuned_plan(&rival, op, range->rivals[i], *request))
            continue;
        double time_s =
            range->count > 1 ? stages_time_s(cache, &rival, platform, request->rates.reduce_rate_Bps) : 0;
        if (time_s < best_s) {
            best_s = time_s;
            *plan = rival;
        }
    }
    return isfinite(best_s);
}

/* Nothing tells where between two measured sizes the library changes its algorithm or its pieces. So of the
 * plans at the two sizes, and one with a number of pieces between theirs, this takes the one whose time is
 * nearest to the straight line between their times. */
static bool nearest_to_line(collective_plan *plan, stage_cache *cache, const platform_settings *platform,
                            const tuned_op *known, const collective_request *request,
                            const double ends_bytes[2])
{
    double size_bytes = size_bytes_of(known->op, request), rate_Bps = request->rates.reduce_rate_Bps;
    collective_plan ends[2];
    for (int i = 0; i < 2; i++) {
        collective_request there = *request;
        there.count = (uint64_t)ceil(ends_bytes[i] / (size_bytes / (double)request->count));
        if (!fastest_of_range(&ends[i], cache, platform, known, &there))
            return false;
    }
    double share = (size_bytes - ends_bytes[0]) / (ends_bytes[1] - ends_bytes[0]);
    int below = ends[0].shape.pieces, above = ends[1].shape.pieces;
    const int pieces[] = {below, above, (int)lround(below + share * (above - below))};
    bool same_algorithm = ends[0].algorithm == ends[1].algorithm;
    int count = !same_algorithm ? 2 : below == above ? 1 : 3;
    double line_s = 0, least_miss_s = INFINITY;
    if (count > 1)
        line_s = (1 - share) * stages_time_s(cache, &ends[0], platform, rate_Bps) +
                 share * stages_time_s(cache, &ends[1], platform, rate_Bps);
    for (int i = 0; i < count; i++) {
        tuned_algorithm tried = {ends[i % 2].algorithm};
        collective_request cut = *request;
        if (tried.algorithm->fill_rounds && cut.pieces == 0)
            cut.pieces = collective_useful_pieces(known->op, tried.algorithm, request, pieces[i]);
        collective_plan rival;
        if (!tuned_plan(&rival, known->op, tried, cut))
            continue;
        double miss_s = count > 1 ? fabs(stages_time_s(cache, &rival, platform, rate_Bps) - line_s) : 0;
        if (miss_s < least_miss_s) {
            least_miss_s = miss_s;
            *plan = rival;
        }
    }
    return isfinite(least_miss_s);
}

bool tuned_fastest(collective_plan *plan, stage_cache *cache, const platform_settings *platform,
                   const collective_op *op, const collective_request *request)
{
    const tuned_op *known = tuning_of(platform->tuning, op);
    if (!known)
        return false;
    double size_bytes = size_bytes_of(op, request);
    for (const double *ends = known->sizes_bytes; ends + 1 < known->sizes_bytes + known->size_count; ends++)
        if (ends[0] < size_bytes && size_bytes < ends[1] &&
            nearest_to_line(plan, cache, platform, known, request, ends))
            return true;
    return fastest_of_range(plan, cache, platform, known, request);
}
