/* Muon (Jordan et al. 2024) takes Nesterov's momentum of a hidden layer's matrix, and steps along the nearest
 * matrix whose singular values are all about 1. A convolution's kernel is the matrix with a row per output
 * channel. Every other tensor takes AdamW's step. */
#include "model/tensors.h"
#include "optimizers/rule.h"

#include <gsl/gsl_cblas.h>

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

typedef struct {
    void *cells;
    int rows, columns;
} matrix;

/* product = op(a) op(b), where op transposes if asked. */
static void multiply(gradlab_row_kind kind, matrix product, matrix a, bool flip_a, matrix b, bool flip_b)
{
    enum CBLAS_TRANSPOSE op_a = flip_a ? CblasTrans : CblasNoTrans, op_b = flip_b ? CblasTrans : CblasNoTrans;
    int inner = flip_a ? a.rows : a.columns;
    if (kind == GRADLAB_DOUBLES)
        cblas_dgemm(CblasRowMajor, op_a, op_b, product.rows, product.columns, inner, 1, a.cells, a.columns,
                    b.cells, b.columns, 0, product.cells, product.columns);
    else
        cblas_sgemm(CblasRowMajor, op_a, op_b, product.rows, product.columns, inner, 1, a.cells, a.columns,
                    b.cells, b.columns, 0, product.cells, product.columns);
}

/* Newton-Schulz iterations X = (a + b A + c A^2) X with A = X X', or their transpose if that makes A smaller.
 * They map each singular value s in (0, 1] to a s + b s^3 + c s^5. The result is in `x` or in `spare`. */
static void *orthogonalize(gradlab_row_kind kind, matrix x, matrix spare)
{
    static const double a = 3.4445, b = -4.775, c = 2.0315;
    bool tall = x.rows > x.columns;
    int side = MIN(x.rows, x.columns);
    size_t count = (size_t)side * side, size_bytes = count * gradlab_cell_bytes(kind);
    g_autofree char *room = g_malloc(2 * size_bytes);
    matrix gram = {room, side, side}, factor = {room + size_bytes, side, side};
    gradlab_tensor grams = tensor_vector(gram.cells, kind, count);
    gradlab_tensor factors = tensor_vector(factor.cells, kind, count);
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        multiply(kind, gram, x, tall, x, !tall);
        multiply(kind, factor, gram, false, gram, false);
        gradlab_assign(&factors, c, &factors);
        gradlab_add(&factors, b, &grams);
        for (size_t cell = 0; cell < count; cell += side + 1)
            gradlab_put(&factors, cell, gradlab_at(&factors, cell) + a);
        multiply(kind, spare, tall ? x : factor, false, tall ? factor : x, false);
        void *used = x.cells;
        x.cells = spare.cells;
        spare.cells = used;
    }
    return x.cells;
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
    int rows = (int)weights->shape[0], columns = (int)(weights->count / weights->shape[0]);
    g_autofree void *spare = g_malloc_n(weights->count, gradlab_cell_bytes(weights->kind));
    direction.cells = orthogonalize(weights->kind, (matrix){direction.cells, rows, columns},
                                    (matrix){spare, rows, columns});
    if (update->weight_decay > 0)
        gradlab_assign(weights, 1 - update->rate * update->weight_decay, weights);
    gradlab_add(weights, -update->rate * sqrt(fmax(1, (double)rows / columns)), &direction);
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
