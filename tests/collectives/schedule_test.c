/* What holds of schedules and plans without running them. */
#include "collectives/executor.h"
#include "support/collectives.h"
#include "support/random.h"

#include <math.h>

static collective_plan random_plan(const collective_case *subject, int machines)
{
    random_stream stream = random_open(1, "schedule", machines, 0);
    collective_request request = {.machines = machines, .count = 1000, .reduction = &gradlab_sum_uint8};
    request.root = (int)random_below(&stream, machines);
    request.ranks_per_node = 1 + (int)random_below(&stream, 9);
    request.pieces = 1 + (int)random_below(&stream, 2 * (uint64_t)machines);
    request.cards_per_node = 1 + (int)random_below(&stream, 5);
    return plan_case(subject, &request);
}

static void assert_alike(const collective_step *step, const collective_step *other)
{
    g_assert_cmpint(step->count, ==, other->count);
    for (int i = 0; i < step->count; i++) {
        g_assert_cmpint(step->moves[i].kind, ==, other->moves[i].kind);
        g_assert_cmpint(step->moves[i].peer, ==, other->moves[i].peer);
        g_assert_cmpint(step->moves[i].further_peers, ==, other->moves[i].further_peers);
        g_assert_cmpint(move_blocks(&step->moves[i]), ==, move_blocks(&other->moves[i]));
    }
}

static void rounds_said_to_repeat_do(const collective_case *subject)
{
    for (int machines = 2; machines <= 26; machines++) {
        collective_plan plan = random_plan(subject, machines);
        g_autofree collective_step *steps = g_new(collective_step, plan.rounds);
        for (int rank = 0; rank < machines; rank++) {
            for (int round = 0; round < plan.rounds; round++)
                collective_step_of(&plan, rank, round, &steps[round]);
            for (int round = 0; round < plan.rounds; round++) {
                int first = round - steps[round].same_before, last = round + steps[round].same_after;
                g_assert_true(first >= 0 && first <= round && last >= round && last < plan.rounds);
                for (int other = first; other <= last; other++)
                    assert_alike(&steps[round], &steps[other]);
            }
        }
    }
}

/* Drawings of a schedule and the bounds on its time rely on this. */
static void sends_meet_receives_in_the_same_round(const collective_case *subject)
{
    for (int machines = 2; machines <= 70; machines++) {
        collective_plan plan = random_plan(subject, machines);
        for (int round = 0; round < plan.rounds; round++) {
            uint64_t balance = 0;
            for (int rank = 0; rank < machines; rank++) {
                collective_step step;
                collective_step_of(&plan, rank, round, &step);
                for (const collective_move *move = step.moves; move < step.moves + step.count; move++) {
                    for (int nth = 0; nth <= move->further_peers; nth++) {
                        uint64_t peer = move_peer(move, rank, nth), self = rank, blocks = move_blocks(move);
                        g_assert_true(peer != self && peer < (uint64_t)machines);
                        if (move->kind == GRADLAB_SEND)
                            balance += random_mix(self << 40 | peer << 20 | blocks);
                        else
                            balance -= random_mix(peer << 40 | self << 20 | blocks);
                    }
                }
            }
            g_assert_cmpuint(balance, ==, 0);
        }
    }
}

static void pipelines_take_the_best_number_of_pieces(const collective_case *subject)
{
    collective_request request = {.machines = 24,
                                  .count = 1 << 22,
                                  .reduction = &gradlab_sum_uint8,
                                  .rates = {.latency_s = 1e-4, .bandwidth_Bps = 125e6}};
    collective_plan chosen = plan_case(subject, &request);
    double least_s = INFINITY;
    for (request.pieces = 1; request.pieces <= 1000; request.pieces++) {
        collective_plan other = plan_case(subject, &request);
        least_s = fmin(least_s, collective_model(&other, &request.rates).total_s);
    }
    g_assert_cmpfloat(collective_model(&chosen, &request.rates).total_s, <=, least_s * (1 + 1e-4));
}

static void a_ring_is_two_rounds_repeated(void)
{
    collective_request request = {.machines = 1000000, .count = 1000000, .reduction = &gradlab_sum_double};
    collective_plan plan;
    g_assert_true(collective_plan_init(&plan, &collective_allreduce, "ring", &request, NULL));
    collective_executor executor;
    collective_executor_init(&executor, &plan, 7);
    net_round round;
    for (int phase = 0; phase < 2; phase++) {
        g_assert_true(executor.rounds.next(&executor.rounds, &round));
        g_assert_cmpint(round.repeats, ==, request.machines - 2);
        executor.rounds.skip(&executor.rounds, round.repeats);
    }
    g_assert_false(executor.rounds.next(&executor.rounds, &round));
    g_assert_null(executor.wide);
}

static const char *cheapest_allreduce(uint64_t count, const gradlab_reduction *reduction)
{
    collective_request request = {.machines = 12,
                                  .count = count,
                                  .reduction = reduction,
                                  .rates = {.latency_s = 1e-4, .bandwidth_Bps = 125e6}};
    collective_plan plan;
    g_assert_true(collective_plan_init(&plan, &collective_allreduce, NULL, &request, NULL));
    return plan.algorithm->about.name;
}

static void the_cheapest_algorithm_suits_size_and_reduction(void)
{
    gradlab_reduction ordered = gradlab_sum_double;
    ordered.commutative = false;
    g_assert_cmpstr(cheapest_allreduce(1, &gradlab_sum_double), ==, "doubling");
    g_assert_cmpstr(cheapest_allreduce(12 << 20, &gradlab_sum_double), ==, "circulant");
    g_assert_cmpstr(cheapest_allreduce(12 << 20, &ordered), ==, "two-tree");
}

static void assert_refused(const char *algorithm, collective_request request, const char *reason)
{
    g_autoptr(GError) error = NULL;
    collective_plan plan;
    g_assert_false(collective_plan_init(&plan, &collective_reduce, algorithm, &request, &error));
    g_assert_error(error, FAULT_DOMAIN, FAULT_INPUT);
    g_assert_nonnull(strstr(error->message, reason));
}

static void bad_requests_are_refused(void)
{
    const gradlab_reduction *sum = &gradlab_sum_double;
    gradlab_reduction ordered = *sum;
    ordered.commutative = false;
    assert_refused("three", (collective_request){2, .reduction = sum}, "did you mean 'tree'");
    assert_refused("tree", (collective_request){0, .reduction = sum}, "not 0");
    assert_refused("tree", (collective_request){4, .root = 4, .reduction = sum}, "from 0 to 3");
    assert_refused("tree", (collective_request){4}, "needs a reduction");
    assert_refused("tree", (collective_request){4, .count = UINT64_MAX, .reduction = sum}, "the limit is");
    assert_refused("chain", (collective_request){4, .pieces = -1, .reduction = sum}, "pieces");
    assert_refused("chain", (collective_request){4, .reduction = &ordered}, "commutative");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_collective_tests("/repeats", rounds_said_to_repeat_do);
    add_collective_tests("/matching", sends_meet_receives_in_the_same_round);
    add_collective_tests("/pieces", pipelines_take_the_best_number_of_pieces);
    g_test_add_func("/executor/ring", a_ring_is_two_rounds_repeated);
    g_test_add_func("/plan/cheapest", the_cheapest_algorithm_suits_size_and_reduction);
    g_test_add_func("/plan/refusals", bad_requests_are_refused);
    return g_test_run();
}
