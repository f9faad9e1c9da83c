/* A multilayer perceptron: fully connected layers with ReLU between them. */
#include "workloads/neural/classifier.h"

typedef struct {
    const char *shape;
} settings;

static const gradlab_flag flags[] = {
    {"shape", GRADLAB_TEXT, offsetof(settings, shape), "the widths of the hidden layers", .preset = "200x200",
     .placeholder = "NxN"},
    {0},
};

static void *setup(gradlab_model *model, const void *given, const gradlab_samples *samples)
{
    const settings *self = given;
    classifier_shape shape = {0};
    if (!layer_sizes_parse(&shape.widths, model, "shape", self->shape))
        return NULL;
    model->step = classifier_dense_step(classifier_mean_square(samples), samples->features);
    return classifier_setup(model, &shape, samples);
}

const gradlab_workload workload_mlp = {
    .about = {"mlp", "a multilayer perceptron that classifies", GRADLAB_FLAGS(flags, settings),
              .reads = GRADLAB_SAMPLE_OPTIONS, .presets = "method=gd batch=50 evaluate-on=10000"},
    .setup = setup,
    CLASSIFIER_FIELDS,
};
