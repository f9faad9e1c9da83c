#include "collectives/audit.h"

#include <math.h>

#define MOST_BUFFER_BYTES 0x1p60

/* With this many pieces for each round of filling, a pipeline is within 1% of its best at any latency. */
enum { MOST_PIECES_A_FILL_ROUND = 100 };

static size_t element_bytes_of(const collective_op *op, const collective_request *request)
{
    return op->reduces ? request->reduction->element_bytes : MAX(request->element_bytes, 1);
}

static uint64_t divide_up(uint64_t count, uint64_t parts)
{
    return count / parts + (count % parts > 0);
}

static double model_s(const collective_plan *plan, const collective_request *request)
{
    return collective_model(plan, &request->rates).total_s;
}

/* For a shape of one piece. Twice the number of blocks must fit an int. */
static int most_pieces(const collective_shape *shape)
{
    return MIN(COLLECTIVE_MOST_PIECES, 2 * COLLECTIVE_MOST_PIECES / shape->blocks);
}

static bool is_built_in(const collective_op *op, const collective_algorithm *algorithm)
{
    const member *const *each = op->algorithms->members;
    while (*each && *each != &algorithm->about)
        each++;
    return *each;
}

static int blocks_of(const collective_op *op, const collective_algorithm *algorithm,
                     const collective_shape *shape)
{
    int blocks = algorithm->blocks(shape);
    if (blocks < 1 || blocks > 2 * COLLECTIVE_MOST_PIECES)
        audit_fail(op, algorithm, "has %d blocks for %d machines, but may have 1 to %d", blocks,
                   shape->machines, 2 * COLLECTIVE_MOST_PIECES);
    return blocks;
}

static int rounds_of(const collective_op *op, const collective_algorithm *algorithm,
                     const collective_shape *shape)
{
    if (shape->machines == 1)
        return 0;
    int rounds = algorithm->rounds(shape);
    if (rounds < 1)
        audit_fail(op, algorithm, "has %d rounds for %d machines, but needs at least 1", rounds,
                   shape->machines);
    return rounds;
}

static collective_plan plan_in_pieces(const collective_op *op, const collective_algorithm *algorithm,
                                      const collective_request *request, int pieces)
{
    collective_shape shape = {request->machines,
                              op->rooted ? request->root : 0,
                              MAX(request->ranks_per_node, 1),
                              pieces,
                              1,
                              MAX(request->cards_per_node, 1)};
    uint64_t count = op->carries == COLLECTIVE_NOTHING ? 0 : request->count, block = count, buffer = count;
    if (op->carries != COLLECTIVE_VECTOR) {
        shape.blocks = shape.machines;
        buffer *= shape.machines;
    } else if (algorithm->blocks) {
        shape.pieces = 1;
        shape.blocks = blocks_of(op, algorithm, &shape);
        shape.pieces = MIN(pieces, most_pieces(&shape));
        shape.blocks = blocks_of(op, algorithm, &shape);
        block = divide_up(count, shape.blocks);
    }
    size_t element_bytes = element_bytes_of(op, request);
    return (collective_plan){
        .op = op,
        .algorithm = algorithm,
        .reduction = request->reduction,
        .shape = shape,
        .rounds = rounds_of(op, algorithm, &shape),
        .size_bytes = count * element_bytes,
        .buffer_bytes = buffer * element_bytes,
        .block_bytes = block * element_bytes,
        .flops_per_block = (double)block * request->flops_per_element,
        .audited = !is_built_in(op, algorithm),
    };
}

int collective_useful_pieces(const collective_op *op, const collective_algorithm *pipeline,
                             const collective_request *request, double pieces)
{
    collective_shape shape = plan_in_pieces(op, pipeline, request, 1).shape;
    double fill = MAX(pipeline->fill_rounds(&shape), 1);
    double most = fmin(MOST_PIECES_A_FILL_ROUND * fill, most_pieces(&shape));
    uint64_t count = divide_up(MAX(request->count, 1), shape.blocks);
    return (int)divide_up(count, divide_up(count, (uint64_t)CLAMP(pieces, 1, most)));
}

/* Where inner and outer transfers overlap, the slower of the two changes with the pieces. */
static collective_plan scan_pieces(collective_plan best, const collective_request *request)
{
    int most = collective_useful_pieces(best.op, best.algorithm, request, INFINITY);
    for (int tried = 2; tried <= most; tried += 1 + tried / 16) {
        int pieces = collective_useful_pieces(best.op, best.algorithm, request, tried);
        collective_plan other = plan_in_pieces(best.op, best.algorithm, request, pieces);
        if (model_s(&other, request) < model_s(&best, request))
            best = other;
    }
    return best;
}

/* (fill + k)(L + T/k) is least at k = sqrt(fill T / L), T being the time for the whole vector on one link. */
static collective_plan plan_pipeline(const collective_op *op, const collective_algorithm *algorithm,
                                     const collective_request *request)
{
    collective_plan best = plan_in_pieces(op, algorithm, request, 1);
    collective_time whole = collective_model(&best, &request->rates);
    double fill = algorithm->fill_rounds(&best.shape), moving_s = whole.transfer_s + whole.addition_s;
    if (fill <= 0 || moving_s == 0)
        return best;
    if (collective_cost_of(&best).inner_latencies > 0)
        return scan_pieces(best, request);
    double ideal = sqrt(fill * moving_s / whole.latency_s);
    const double nearest[] = {floor(ideal), ceil(ideal)};
    for (size_t i = 0; i < G_N_ELEMENTS(nearest); i++) {
        int pieces = collective_useful_pieces(op, algorithm, request, nearest[i]);
        collective_plan other = plan_in_pieces(op, algorithm, request, pieces);
        if (model_s(&other, request) < model_s(&best, request))
            best = other;
    }
    return best;
}

static collective_plan plan_for(const collective_op *op, const collective_algorithm *algorithm,
                                const collective_request *request)
{
    if (algorithm->fill_rounds && request->pieces == 0)
        return plan_pipeline(op, algorithm, request);
    return plan_in_pieces(op, algorithm, request, algorithm->fill_rounds ? request->pieces : 1);
}

static bool suits(const collective_algorithm *algorithm, const collective_request *request)
{
    return !algorithm->needs_commutativity || request->reduction->commutative;
}

/* Among equals the fewest rounds win, so that a request without rates still gets a sound choice. Where no
 * algorithm suits, it is the first. */
static collective_plan plan_cheapest(const collective_op *op, const collective_request *request)
{
    const family *rivals = request->algorithms ? request->algorithms : op->algorithms;
    collective_plan best = plan_for(op, (const collective_algorithm *)rivals->members[0], request);
    for (const member *const *each = rivals->members + 1; *each; each++) {
        if (!algorithm_competes((const collective_algorithm *)*each, request))
            continue;
        collective_plan other = plan_for(op, (const collective_algorithm *)*each, request);
        double gain_s = model_s(&best, request) - model_s(&other, request);
        bool better = gain_s > 0 || (gain_s == 0 && other.rounds < best.rounds);
        if (suits(other.algorithm, request) && (better || !suits(best.algorithm, request)))
            best = other;
    }
    return best;
}

static collective_plan plan_chosen(const collective_op *op, const collective_algorithm *named,
                                   const collective_request *request)
{
    bool open = !named || (named->fill_rounds && request->pieces == 0);
    if (!open || !request->chooser)
        return named ? plan_for(op, named, request) : plan_cheapest(op, request);
    collective_choice choice = request->chooser->choose(request->chooser, op, named, request);
    return plan_in_pieces(op, choice.algorithm, request, choice.pieces);
}

static bool check_request(const collective_op *op, const collective_request *request, GError **error)
{
    if (request->machines < 1 || request->machines > COLLECTIVE_MOST_MACHINES)
        return fail_input(error, "a collective takes 1 to %d machines, not %d", COLLECTIVE_MOST_MACHINES,
                          request->machines);
    if (op->rooted && (request->root < 0 || request->root >= request->machines))
        return fail_input(error, "the root must be a rank from 0 to %d, not %d", request->machines - 1,
                          request->root);
    if (request->pieces < 0 || request->pieces > COLLECTIVE_MOST_PIECES)
        return fail_input(error, "a pipeline takes 1 to %d pieces, not %d", COLLECTIVE_MOST_PIECES,
                          request->pieces);
    if (op->reduces &&
        !(request->reduction && request->reduction->combine && request->reduction->element_bytes))
        return fail_input(error, "%s needs a reduction with a function and an element size", op->about.name);
    double size_bytes = (double)request->count * (double)element_bytes_of(op, request);
    double buffer_bytes = size_bytes * (op->carries == COLLECTIVE_VECTOR ? 1 : request->machines);
    if (buffer_bytes > MOST_BUFFER_BYTES)
        return fail_input(error, "%s would need a buffer of %.3g bytes, and the limit is %.3g",
                          op->about.name, buffer_bytes, MOST_BUFFER_BYTES);
    return true;
}

bool collective_check_machines(const collective_algorithm *algorithm, int machines, GError **error)
{
    return !algorithm->most_machines || machines <= algorithm->most_machines ||
           fail_input(error, "%s %stakes at most %d machines, not %d", algorithm->about.name,
                      algorithm->all_at_once ? "has a transfer for every pair of machines at once, so it "
                                             : "",
                      algorithm->most_machines, machines);
}

bool collective_plan_with(collective_plan *plan, const collective_op *op,
                          const collective_algorithm *algorithm, const collective_request *request,
                          GError **error)
{
    if (!check_request(op, request, error) ||
        (algorithm && !collective_check_machines(algorithm, request->machines, error)))
        return false;
    *plan = plan_chosen(op, algorithm, request);
    if (!suits(plan->algorithm, request))
        return fail_input(error, "%s %s reorders the operands, so it needs a reduction that is commutative",
                          plan->algorithm->about.name, op->about.name);
    return true;
}

bool collective_plan_init(collective_plan *plan, const collective_op *op, const char *algorithm,
                          const collective_request *request, GError **error)
{
    const collective_algorithm *named = algorithm ? family_find(op->algorithms, algorithm, error) : NULL;
    return (named || !algorithm) && collective_plan_with(plan, op, named, request, error);
}
