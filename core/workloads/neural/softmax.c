/* Softmax regression: logistic regression for any number of classes. It minimizes the mean cross-entropy plus
 * lambda/2 times the squared weights. */
#include "workloads/neural/classifier.h"
#include "workloads/neural/softmax_minimum.h"

#include <math.h>

typedef struct {
    double lambda;
} settings;

static const gradlab_flag flags[] = {
    {"lambda", GRADLAB_NUMBER, offsetof(settings, lambda), "the weight of the L2 penalty", .preset = "0"},
    {0},
};

/* LIBSVM's own tools fit no bias, and results are compared with theirs. */
static bool has_bias(const gradlab_samples *samples)
{
    return !samples->offsets;
}

static double minimum(const void *given, const gradlab_samples *samples)
{
    return softmax_minimum(samples, ((const settings *)given)->lambda, has_bias(samples));
}

static void *setup(gradlab_model *model, const void *given, const gradlab_samples *samples)
{
    const settings *self = given;
    classifier_shape shape = {.without_bias = !has_bias(samples), .lambda = self->lambda};
    double square = classifier_mean_square(samples) + !shape.without_bias;
    model->step = classifier_dense_step(square, samples->features);
    if (square > 0)
        model->step = fmax(model->step, 1 / square);
    if (self->lambda > 0)
        model->step = fmin(model->step, 0.5 / self->lambda);
    return classifier_setup(model, &shape, samples);
}

const gradlab_workload workload_softmax = {
    .about = {"softmax", "softmax regression, a linear classifier for any number of classes",
              GRADLAB_FLAGS(flags, settings), .reads = GRADLAB_SAMPLE_OPTIONS,
              .presets = "method=gd batch=50"},
    .setup = setup,
    .minimum = minimum,
    .penalty = classifier_penalty,
    CLASSIFIER_FIELDS,
};
