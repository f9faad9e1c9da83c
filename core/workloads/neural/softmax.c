/* Softmax regression: logistic regression for any number of classes. It minimizes the mean cross-entropy plus
 * lambda/2 times the squared weights. */
#include "workloads/neural/classifier.h"

#include <math.h>

typedef struct {
    double lambda;
} settings;

static const gradlab_flag flags[] = {
    {"lambda", GRADLAB_NUMBER, offsetof(settings, lambda), "the weight of the L2 penalty", .preset = "0"},
    {0},
};

static void *setup(gradlab_model *model, const void *given, const gradlab_samples *samples)
{
    const settings *self = given;
    /* LIBSVM's own tools fit no bias, and results are compared with theirs. */
    classifier_shape shape = {.without_bias = samples->offsets != NULL, .lambda = self->lambda};
    /* The curvature is at most half of the mean square, so its inverse is always a safe step. Long samples
     * spread over many directions, and allow one that is many times as large. */
    double square = fmax(classifier_mean_square(samples) + !shape.without_bias, 1e-12);
    model->step = fmin(fmin(fmax(0.1, 1 / square), 20 / square), 0.5 / self->lambda);
    return classifier_setup(model, &shape, samples);
}

const gradlab_workload workload_softmax = {
    .about = {"softmax", "softmax regression, a linear classifier for any number of classes",
              GRADLAB_FLAGS(flags, settings), .reads = CLASSIFIER_READS,
              .presets = "method=gd batch=50 passes=5"},
    .setup = setup,
    .penalty = classifier_penalty,
    CLASSIFIER_FIELDS,
};
