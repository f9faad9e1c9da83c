/* Exchanges between ranks, and messages from one to another, against sums that are known. */
#include "codecs/exchange.h"
#include "codecs/message.h"
#include "model/state.h"
#include "options/option.h"
#include "support/alternating.h"
#include "support/memory_cluster.h"
#include "support/random.h"

#include <math.h>

enum { RANKS = 3, ROWS = 12, COLUMNS = 20, MATRIX_CELLS = ROWS * COLUMNS, BIASES = 7 };
enum { CELLS = 2 * MATRIX_CELLS + BIASES };

typedef struct trial trial;

struct trial {
    compression how;
    gradlab_row_kind kind;
    int rounds, buckets;
    bool by_messages;
    double (*cell)(int rank, int round, size_t cell);

    tensor_list *tensors;
    exchange_plan *plan;
    double last[RANKS][CELLS], total[RANKS][CELLS]; /* of what each rank received */
    double withheld[CELLS];                         /* by all */
};

static compression named(const char *name, const char *flags, feedback_kind feedback)
{
    return (compression){choice_of(family_find(&codecs, name, NULL), flags), feedback};
}

/* A matrix, a vector, and a convolution's kernel with the matrix's shape. */
static tensor_list *three_tensors(gradlab_row_kind kind)
{
    tensor_list *tensors = tensor_list_new(kind);
    gradlab_add_tensor(&tensors->model, (gradlab_tensor){.name = "matrix", 2, {ROWS, COLUMNS}}, 1);
    gradlab_add_tensor(&tensors->model, (gradlab_tensor){.name = "bias", 1, {BIASES}}, 0);
    gradlab_add_tensor(&tensors->model, (gradlab_tensor){.name = "kernel", 4, {ROWS, 5, 2, 2}}, 3);
    return tensors;
}

static void fill(const trial *self, int rank, int round, const gradlab_tensor *update)
{
    for (size_t cell = 0; cell < CELLS; cell++)
        gradlab_put(update, cell, self->cell(rank, round, cell));
}

static void note_sum(trial *self, int rank, const gradlab_tensor *sum)
{
    for (size_t cell = 0; cell < CELLS; cell++)
        self->total[rank][cell] += self->last[rank][cell] = gradlab_at(sum, cell);
}

static void note_withheld(trial *self, gradlab_state *state)
{
    gradlab_tensor residual = gradlab_remember(state, "residual", self->kind, CELLS);
    for (size_t cell = 0; cell < CELLS; cell++)
        self->withheld[cell] += gradlab_at(&residual, cell);
}

static void exchange_rounds(net *rank, void *context)
{
    trial *self = context;
    g_autoptr(gradlab_state) state = state_new();
    g_autofree void *cells = g_malloc(tensor_list_bytes(self->tensors));
    gradlab_tensor update = tensor_list_whole(self->tensors, cells);
    exchange *network = exchange_new(self->plan, rank, state);
    for (int round = 0; round < self->rounds; round++) {
        fill(self, rank->rank, round, &update);
        exchange_release(network, 1, cells);
        exchange_sum(network, round, 0, 0, cells);
        note_sum(self, rank->rank, &update);
    }
    note_withheld(self, state);
    exchange_free(network);
}

/* Messages start at an odd byte, and the receiver has its own state. */
static void send_messages(trial *self)
{
    message_format format = {self->how, self->tensors, .seed = 1};
    gradlab_state *senders[RANKS], *receivers[RANKS];
    for (int rank = 0; rank < RANKS; rank++) {
        senders[rank] = state_new();
        receivers[rank] = self->how.feedback == FEEDBACK_EF21 ? state_new() : NULL;
    }
    for (int round = 0; round < self->rounds; round++) {
        double cells[CELLS], sums[CELLS] = {0};
        gradlab_tensor update = tensor_list_whole(self->tensors, cells),
                       sum = tensor_list_whole(self->tensors, sums);
        for (int rank = 0; rank < RANKS; rank++) {
            g_auto(wire_writer) message = {0};
            wire_put(&message, "", 1);
            fill(self, rank, round, &update);
            message_release(&format, senders[rank], 1, cells);
            message_write(&format, senders[rank], rank, round, cells, &message);
            g_assert_cmpuint(message.size - 1, ==, message_wire_bytes(&format));
            wire_reader cut_short = {message.data + 1, message.size - 2},
                        whole = {message.data + 1, message.size - 1};
            message_add(&format, receivers[rank], round, &cut_short, 1, sums);
            g_assert_true(cut_short.broken);
            message_add(&format, receivers[rank], round, &whole, 1, sums);
        }
        note_sum(self, 0, &sum);
    }
    for (int rank = 0; rank < RANKS; rank++) {
        note_withheld(self, senders[rank]);
        state_free(senders[rank]);
        g_clear_pointer(&receivers[rank], state_free);
    }
}

static void run(trial *self)
{
    g_autoptr(tensor_list) tensors = self->tensors = three_tensors(self->kind);
    if (self->by_messages)
        return send_messages(self);
    self->plan = exchange_plan_new(&(exchange_request){self->how, tensors, .buckets = self->buckets,
                                                       .cluster.machines = RANKS, .seed = 1});
    g_auto(cluster_outcome) outcome = memory_run_random(&(net_task){RANKS, self, exchange_rounds}, 1);
    g_assert_null(outcome.stall);
    for (int rank = 1; rank < RANKS; rank++)
        g_assert_cmpmem(self->last[rank], sizeof self->last[0], self->last[0], sizeof self->last[0]);
    exchange_plan_free(self->plan);
}

static double sum_of(const trial *self, int round, size_t cell)
{
    double sum = 0;
    for (int rank = 0; rank < RANKS; rank++)
        sum += self->cell(rank, round, cell);
    return sum;
}

static void assert_last_is_exact(const trial *self, double tolerance)
{
    for (size_t cell = 0; cell < CELLS; cell++)
        g_assert_cmpfloat_with_epsilon(self->last[0][cell], sum_of(self, self->rounds - 1, cell), tolerance);
}

static double noise(int rank, int round, size_t cell)
{
    random_stream stream = random_open(round, "cell", rank, cell);
    return 2 * random_uniform(&stream) - 1;
}

static double steady(int rank, G_GNUC_UNUSED int round, size_t cell)
{
    return noise(rank, 0, cell);
}

static void without_a_codec_the_sum_is_exact(void)
{
    for (int i = 0; i < 6; i++) {
        trial self = {.kind = i % 2, .rounds = 2, .buckets = (int[]){1, 4, 1000}[i / 2], .cell = noise};
        run(&self);
        assert_last_is_exact(&self, i % 2 ? 1e-6 : 1e-14);
    }
}

/* What arrived and what is withheld add up to what was sent, and little is withheld. */
static void feedback_conserves(const void *name)
{
    for (int i = 0; i < 12; i++) {
        trial self = {named(name, NULL, i / 6 ? FEEDBACK_RESET : FEEDBACK_CLASSIC),
                      i % 2,
                      200,
                      .buckets = i / 2 % 3 == 1 ? 3 : 1,
                      .by_messages = i / 2 % 3 == 2,
                      .cell = steady};
        run(&self);
        double tolerance = g_str_equal(name, "float16") ? 0.5 : i % 2 ? 1e-3 : 1e-10, sent = 0, withheld = 0;
        for (size_t cell = 0; cell < CELLS; cell++) {
            double expected = self.rounds * sum_of(&self, 0, cell);
            g_assert_cmpfloat_with_epsilon(self.total[0][cell] + self.withheld[cell], expected, tolerance);
            sent += fabs(expected);
            withheld += fabs(self.withheld[cell]);
        }
        g_assert_cmpfloat(withheld, <, sent / 4);
    }
}

/* Halves are rounded again as they are summed, which no sender sees. */
static void ef21_learns_a_steady_update(const void *name)
{
    for (int i = 0; i < 3; i++) {
        trial self = {named(name, g_str_equal(name, "qsgd") ? "bits=2" : NULL, FEEDBACK_EF21),
                      GRADLAB_DOUBLES,
                      800,
                      .buckets = 1 + i,
                      .by_messages = i == 2,
                      .cell = steady};
        run(&self);
        assert_last_is_exact(&self, g_str_equal(name, "float16") ? 0x1p-8 : 1e-6);
    }
}

/* Each rank's matrices have full rank, and in their sum all cancels but two outer products. */
static double of_rank_two(int rank, int round, size_t cell)
{
    size_t place = cell < MATRIX_CELLS + BIASES ? cell : cell - MATRIX_CELLS - BIASES;
    double value = noise(rank, round, cell) - noise((rank + 1) % RANKS, round, cell);
    if (rank < 2)
        value += noise(10 + rank, round, place / COLUMNS) * noise(20 + rank, round, place % COLUMNS);
    return value;
}

static void powersgd_recovers_a_low_rank_at_once(void)
{
    for (int i = 0; i < 8; i++) {
        trial self = {named("powersgd", i / 4 ? "compress-rank=5" : "compress-rank=2", FEEDBACK_NONE), i % 2,
                      1, .buckets = 1 + i / 2 % 2 * 2, .cell = of_rank_two};
        run(&self);
        assert_last_is_exact(&self, i % 2 ? 1e-4 : 1e-12);
    }
}

static double after_silence(int rank, int round, size_t cell)
{
    return round < 2 ? 0 : of_rank_two(rank, round, cell);
}

static void powersgd_outlives_zero_columns(void)
{
    trial self = {named("powersgd", "compress-rank=2", FEEDBACK_CLASSIC), GRADLAB_DOUBLES, 3,
                  .cell = after_silence};
    run(&self);
    assert_last_is_exact(&self, 1e-12);
}

static double diagonal(int rank, G_GNUC_UNUSED int round, size_t cell)
{
    size_t row = cell / COLUMNS;
    return rank == 0 && cell < MATRIX_CELLS && cell % COLUMNS == row ? pow(0.5, (double)row) : 0;
}

/* Eckart and Young: the best matrix of rank 2 keeps the two largest singular values. */
static void powersgd_goes_on_iterating(void)
{
    for (int by_messages = 0; by_messages < 2; by_messages++) {
        trial self = {named("powersgd", "compress-rank=2", FEEDBACK_NONE), GRADLAB_DOUBLES, 30,
                      .by_messages = by_messages, .cell = diagonal};
        run(&self);
        for (size_t cell = 0; cell < CELLS; cell++)
            g_assert_cmpfloat_with_epsilon(self.last[0][cell], cell / COLUMNS < 2 ? diagonal(0, 0, cell) : 0,
                                           1e-12);
    }
}

static void powersgd_sends_factors_and_whole_vectors(void)
{
    g_autoptr(tensor_list) tensors = three_tensors(GRADLAB_FLOATS);
    exchange_plan *plan = exchange_plan_new(&(exchange_request){
        named("powersgd", "compress-rank=3", FEEDBACK_AUTO), tensors, .cluster.machines = RANKS});
    g_assert_cmpint(exchange_plan_count(plan), ==, 2);
    g_assert_cmpuint(exchange_plan_collective(plan, 0)->size_bytes, ==, sizeof(float) * 2 * 3 * ROWS);
    g_assert_cmpuint(exchange_plan_collective(plan, 1)->size_bytes, ==,
                     sizeof(float) * (2 * 3 * COLUMNS + BIASES));
    exchange_plan_free(plan);
}

static double with_nan(int rank, int round, size_t cell)
{
    return rank == 1 && cell == 5 ? NAN : noise(rank, round, cell);
}

static void powersgd_shows_divergence(void)
{
    for (gradlab_row_kind kind = GRADLAB_DOUBLES; kind <= GRADLAB_FLOATS; kind++) {
        trial self = {named("powersgd", NULL, FEEDBACK_NONE), kind, 1, .by_messages = true, .cell = with_nan};
        run(&self);
        g_assert_true(isnan(self.last[0][5]));
    }
}

typedef struct {
    exchange_plan *plan;
    int steps;
    double step, x[RANKS][3];
} descent;

/* Beznosikov et al. 2020: f = (v.x)^2 + |x|^2 / 4, with each rank's v a rotation of (-3, 2, 2). */
static void descend(net *rank, void *context)
{
    descent *self = context;
    g_autoptr(gradlab_state) state = state_new();
    exchange *network = exchange_new(self->plan, rank, state);
    double *x = self->x[rank->rank];
    x[0] = x[1] = x[2] = 1;
    for (int step = 0; step < self->steps; step++) {
        double along = 2 * (x[0] + x[1] + x[2]) - 5 * x[rank->rank], gradient[3];
        for (int i = 0; i < 3; i++)
            gradient[i] = (2 * along * (i == rank->rank ? -3 : 2) + x[i] / 2) / RANKS;
        exchange_sum(network, step, 0, 0, gradient);
        for (int i = 0; i < 3; i++)
            x[i] -= self->step * gradient[i];
    }
    exchange_free(network);
}

static void ef21_converges_where_top_1_diverges(void)
{
    g_autoptr(tensor_list) tensors = tensor_list_of_one(GRADLAB_DOUBLES, "x", 3, 0);
    for (int ef21 = 0; ef21 < 2; ef21++) {
        compression how = named("top-k", "keep=0.3", ef21 ? FEEDBACK_EF21 : FEEDBACK_NONE);
        descent self = {exchange_plan_new(&(exchange_request){how, tensors, .cluster.machines = RANKS}),
                        ef21 ? 3000 : 50, 0.01};
        g_auto(cluster_outcome) outcome = memory_run_random(&(net_task){RANKS, &self, descend}, 1);
        for (int i = 0; i < 3; i++)
            g_assert_cmpfloat_with_epsilon(self.x[0][i], ef21 ? 0 : pow(1 + 11 * self.step / 6, 50), 1e-12);
        exchange_plan_free(self.plan);
    }
}

static void a_codec_may_leave_out_all_that_is_optional(void)
{
    for (int i = 0; i < 3; i++) {
        trial self = {{{&codec_alternating}, FEEDBACK_NONE},
                      GRADLAB_DOUBLES,
                      2,
                      .buckets = 1 + i,
                      .by_messages = i == 2,
                      .cell = steady};
        run(&self);
        for (size_t cell = 0; cell < CELLS; cell++)
            g_assert_cmpfloat_with_epsilon(self.total[0][cell], sum_of(&self, 0, cell), 1e-14);
    }
}

static void exchange_once(net *rank, void *plan)
{
    static double cells[2][2000];
    g_autoptr(gradlab_state) state = state_new();
    exchange *network = exchange_new(plan, rank, state);
    exchange_sum(network, 0, 10e12, 8e12, cells[rank->rank]);
    exchange_free(network);
}

/* After 2 s forward, the second layer's backward pass takes 2 s and the first's 6 s, or the other way round.
 * A bucket is 3 s on the wire. */
static void buckets_leave_as_the_backward_pass_finishes_them(void)
{
    for (int first_is_slow = 0; first_is_slow < 2; first_is_slow++) {
        g_autoptr(tensor_list) tensors = tensor_list_new(GRADLAB_DOUBLES);
        gradlab_add_tensor(&tensors->model, (gradlab_tensor){.name = "first", 1, {1000}},
                           first_is_slow ? 3 : 1);
        gradlab_add_tensor(&tensors->model, (gradlab_tensor){.name = "second", 1, {1000}},
                           first_is_slow ? 1 : 3);
        exchange_plan *plan =
            exchange_plan_new(&(exchange_request){.tensors = tensors, .buckets = 2, .cluster.machines = 2});
        g_auto(cluster_outcome) outcome =
            memory_run_fixed(&(net_task){2, plan, exchange_once}, &(platform_settings){0, 8000.0 / 3, 1e12});
        g_assert_cmpfloat_with_epsilon(outcome.elapsed_s, first_is_slow ? 10 + 3 : 8 + 3 + 3, 1e-6);
        exchange_plan_free(plan);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/exchange/plain", without_a_codec_the_sum_is_exact);
    g_test_add_func("/exchange/overlap", buckets_leave_as_the_backward_pass_finishes_them);
    g_test_add_func("/exchange/bare-codec", a_codec_may_leave_out_all_that_is_optional);
    g_test_add_func("/exchange/ef21/counterexample", ef21_converges_where_top_1_diverges);
    g_test_add_func("/exchange/powersgd/low-rank", powersgd_recovers_a_low_rank_at_once);
    g_test_add_func("/exchange/powersgd/zero-columns", powersgd_outlives_zero_columns);
    g_test_add_func("/exchange/powersgd/warm-start", powersgd_goes_on_iterating);
    g_test_add_func("/exchange/powersgd/sizes", powersgd_sends_factors_and_whole_vectors);
    g_test_add_func("/exchange/powersgd/divergence", powersgd_shows_divergence);
    for (const member *const *each = codecs.members + 1; *each; each++) {
        g_autofree char *conserves = g_strconcat("/exchange/conserves/", (*each)->name, NULL);
        g_autofree char *learns = g_strconcat("/exchange/ef21/", (*each)->name, NULL);
        g_test_add_data_func(conserves, (*each)->name, feedback_conserves);
        g_test_add_data_func(learns, (*each)->name, ef21_learns_a_steady_update);
    }
    return g_test_run();
}
