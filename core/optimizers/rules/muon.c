/* Muon (Jordan et al. 2024) takes Nesterov's momentum of a hidden layer's matrix, and steps along the nearest
 * matrix whose singular values are all about 1. A convolution's kernel is the matrix with a row per output
 * channel. Every other tensor takes AdamW's step. */
#include "model/matmul.h"
#include "model/tensors.h"
#include "optimizers/rule.h"

#include <string.h>

enum { ITERATIONS = 5 };

typedef struct {
    double momentum, beta2, epsilon, adam_ratio;
} settings;

static const gradlab_flag flags[] = {
    MOMENTUM_FLAG(settings, "0.95"),
    BETA2_FLAG(settings, "0.999"),
    EPSILON_FLAG(settings, "1e-8"),
    {"adam-ratio", GRADLAB_NUMBER, offsetof(settings, adam_ratio),
     "the step size of the tensors that Muon leaves to AdamW, as a multiple of its own", .preset = "0.05"},
    {0}};

static bool is_hidden_matrix(const gradlab_tensor *tensor)
{
    return tensor->hidden && tensor->axes >= 2;
}

/* Newton-Schulz iterations X = (a + b A + c A^2) X with A = X X', or their transpose if that makes A smaller.
 * They map each singular value s in (0, 1] to a s + b s^3 + c s^5. The result is in `x` or in `spare`. */
static void *orthogonalize(gradlab_row_kind kind, size_t rows, size_t columns, void *x, void *spare)
{
    static const double a = 3.4445, b = -4.775, c = 2.0315;
    bool tall = rows > columns;
    size_t side = MIN(rows, columns), count = side * side;
    g_autofree void *gram = g_malloc_n(count, gradlab_cell_bytes(kind));
    g_autofree void *factor = g_malloc_n(count, gradlab_cell_bytes(kind));
    gradlab_tensor factors = tensor_vector(factor, kind, count);
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        matmul_of_kind(kind, tall ? MATMUL_TN : MATMUL_NT, side, side, MAX(rows, columns), 1, x, x, 0, gram);
        memcpy(factor, gram, count * gradlab_cell_bytes(kind));
        matmul_of_kind(kind, MATMUL_NN, side, side, side, c, gram, gram, b, factor);
        for (size_t cell = 0; cell < count; cell += side + 1)
            gradlab_put(&factors, cell, gradlab_at(&factors, cell) + a);
        matmul_of_kind(kind, MATMUL_NN, rows, columns, side, 1, tall ? x : factor, tall ? factor : x, 0,
                       spare);
        void *used = x;
        x = spare;
        spare = used;
    }
    return x;
}

/* Leaves Nesterov's direction in place of the gradient. */
KERNEL static void add_momentum(const gradlab_tensor_update *update)
{
    const settings *own = update->settings;
    GRADLAB_WITH_REAL(update->parameters.kind, {
        real *mean = rule_vector(update, "mean"), *direction = update->gradient.cells;
        real momentum = (real)own->momentum, rest = (real)(1 - own->momentum);
        FOR_EACH_GRADIENT(update, 0, {
            mean[i] = momentum * mean[i] + rest * g;
            direction[i] = momentum * mean[i] + rest * g;
        })
    });
}

static void step(const gradlab_tensor_update *update)
{
    const settings *own = update->settings;
    const gradlab_tensor *weights = &update->parameters;
    if (!is_hidden_matrix(weights)) {
        gradlab_tensor_update other = *update;
        other.settings = &(adam_settings){0.9, own->beta2, own->epsilon, true};
        other.rate *= own->adam_ratio;
        adam_step(&other, true);
        return;
    }
    add_momentum(update);
    gradlab_tensor direction = update->gradient;
    gradlab_assign(&direction, 1 / fmax(euclidean_length(&direction), 1e-7), &direction);
    size_t rows = weights->shape[0], columns = weights->count / rows;
    g_autofree void *spare = g_malloc_n(weights->count, gradlab_cell_bytes(weights->kind));
    direction.cells = orthogonalize(weights->kind, rows, columns, direction.cells, spare);
    if (update->weight_decay > 0)
        gradlab_assign(weights, 1 - update->rate * update->weight_decay, weights);
    gradlab_add(weights, -update->rate * sqrt(fmax(1, (double)rows / (double)columns)), &direction);
}

static double flops(G_GNUC_UNUSED const void *own, const gradlab_tensor *weights)
{
    double cells = (double)weights->count;
    if (!is_hidden_matrix(weights))
        return ADAM_FLOPS * cells;
    double side = fmin((double)weights->shape[0], cells / (double)weights->shape[0]);
    return 10 * cells + ITERATIONS * (4 * side * cells + (2 * side + 3) * side * side);
}

const gradlab_optimizer optimizer_muon = {
    .about = {"muon", "orthogonalized momentum for hidden layers, and AdamW for the rest",
              GRADLAB_FLAGS(flags, settings)},
    .step = step,
    .usual_step = 0.02,
    .decouples_decay = true,
    .fused = true,
    .flops = flops};
