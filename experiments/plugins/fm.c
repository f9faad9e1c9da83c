/* A workload: regression by a factorization machine (Rendle 2010). To a linear model it adds the product of
 * every pair of features, weighted by the dot product of two short vectors that belong to them. */
#include <gradlab/plugin.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    int factors;
} settings;

static const gradlab_flag flags[] = {{"factors", GRADLAB_INTEGER, offsetof(settings, factors),
                                      "the length of each feature's vector", "4", .least = 1, .most = 1024},
                                     {0}};

/* The parameters are the bias, the weights, and then the vectors, one factor after the other. */
typedef struct {
    size_t features, factors, weights, vectors, cells;
} layout;

static void *setup(gradlab_model *model, const void *chosen, const gradlab_samples *samples)
{
    size_t d = samples->features, k = (size_t)((const settings *)chosen)->factors;
    layout *at = malloc(sizeof *at);
    *at = (layout){d, k, .cells = 1 + d + k * d};
    model->kind = GRADLAB_DOUBLES;
    gradlab_add_tensor(model, (gradlab_tensor){.name = "bias", .axes = 1, .shape = {1}}, 1);
    at->weights =
        gradlab_add_tensor(model, (gradlab_tensor){.name = "weights", .axes = 1, .shape = {d}}, 2.0 * d);
    at->vectors = gradlab_add_tensor(model, (gradlab_tensor){.name = "vectors", .axes = 2, .shape = {k, d}},
                                     5.0 * k * d);
    model->forward_flops = (2 + 4.0 * k) * d;
    model->scratch_bytes = k * sizeof(double) + d * sizeof(float);
    model->step = 0.01;
    return at;
}

static void initialize(const void *constants, void *parameters, gradlab_random *random)
{
    const layout *at = constants;
    for (size_t i = at->vectors; i < at->cells; i++)
        ((double *)parameters)[i] = 0.1 * gradlab_normal(random);
}

/* The prediction less the target. It leaves in the scratch each factor's sum, and then the features. */
static double error_of(const layout *at, const double *w, const gradlab_batch *batch, size_t sample)
{
    double *sums = batch->scratch, predicted = w[0];
    float *x = (float *)(sums + at->factors);
    gradlab_gather(batch->samples, &batch->indices[sample], 1, x);
    for (size_t i = 0; i < at->features; i++)
        predicted += w[at->weights + i] * x[i];
    /* The sum over pairs is half of the square of the sum, less the squares. */
    for (size_t f = 0; f < at->factors; f++) {
        sums[f] = 0;
        for (size_t i = 0; i < at->features; i++) {
            double term = w[at->vectors + f * at->features + i] * x[i];
            sums[f] += term;
            predicted -= term * term / 2;
        }
        predicted += sums[f] * sums[f] / 2;
    }
    return predicted - batch->samples->targets[batch->indices[sample]];
}

static void gradient(const void *constants, const void *parameters, const gradlab_batch *batch, void *result)
{
    const layout *at = constants;
    const double *w = parameters, *sums = batch->scratch;
    const float *x = (const float *)(sums + at->factors);
    double *g = memset(result, 0, at->cells * sizeof *g);
    for (size_t sample = 0; sample < batch->count; sample++) {
        double slope = error_of(at, w, batch, sample) / (double)batch->count;
        g[0] += slope;
        for (size_t i = 0; i < at->features; i++) {
            g[at->weights + i] += slope * x[i];
            for (size_t f = 0, cell = at->vectors + i; f < at->factors; f++, cell += at->features)
                g[cell] += slope * x[i] * (sums[f] - w[cell] * x[i]);
        }
    }
}

static void evaluate(const void *constants, const void *parameters, const gradlab_batch *batch, double *sums)
{
    for (size_t sample = 0; sample < batch->count; sample++) {
        double error = error_of(constants, parameters, batch, sample);
        sums[0] += error * error / 2;
        sums[1] += error < 0 ? -error : error;
    }
}

GRADLAB_PLUGIN(registry)
{
    static const gradlab_workload fm = {
        .about = {"fm", "regression by a factorization machine", GRADLAB_FLAGS(flags, settings),
                  .reads = GRADLAB_SAMPLE_OPTIONS, .presets = "batch=8 passes=50"},
        .data = GRADLAB_TARGETS,
        .setup = setup,
        .initialize = initialize,
        .gradient = gradient,
        .evaluate = evaluate,
        .metrics = {"mae"}};
    gradlab_add_workload(registry, &fm);
}
