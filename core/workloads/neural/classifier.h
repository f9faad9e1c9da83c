/* The network behind `softmax`, `mlp` and `cnn`: any number of convolutions, then fully connected layers with
 * ReLU between them, then the cross-entropy of a softmax. */
#pragma once

#include "workloads/neural/convolution.h"

enum { CLASSIFIER_MOST_LAYERS = 32, CLASSIFIER_MOST_WIDTH = 1 << 20 };

/* One size per layer. */
typedef struct {
    int count;
    size_t sizes[CLASSIFIER_MOST_LAYERS];
} layer_sizes;

/* Reads the value of a flag, such as 200x200. If it is no such list, refuses the model and is false. */
bool layer_sizes_parse(layer_sizes *self, gradlab_model *model, const char *flag, const char *text);

typedef struct {
    image_shape image; /* of the samples, if there are convolutions */
    layer_sizes filters;
    size_t kernel;
    int padded; /* how many of the convolutions, from the first, are padded by half of the kernel */

    layer_sizes widths; /* of the hidden fully connected layers */
    bool without_bias;
    double lambda; /* only for a network of one layer, whose weights it penalizes */
} classifier_shape;

/* The constants for the functions below, or NULL if the model was refused. */
void *classifier_setup(gradlab_model *model, const classifier_shape *shape, const gradlab_samples *samples);

/* The mean of a sample's squared length. The curvature grows with it, so it limits the step. */
double classifier_mean_square(const gradlab_samples *samples);
/* For a first layer that is fully connected: 0.1, or less where the samples are long. */
double classifier_dense_step(double mean_square, size_t features);

void classifier_initialize(const void *constants, void *parameters, gradlab_random *random);
void classifier_gradient(const void *constants, const void *parameters, const gradlab_batch *batch,
                         void *gradient);
void classifier_descend(const void *constants, void *parameters, const gradlab_batch *batch, double rate);
void classifier_evaluate(const void *constants, const void *parameters, const gradlab_batch *batch,
                         double *sums);
double classifier_penalty(const void *constants, const void *parameters);
double classifier_flops(const void *constants, const gradlab_batch *batch);

/* The fields of a gradlab_workload that are the same for all classifiers. */
#define CLASSIFIER_FIELDS                                                                                    \
    .data = GRADLAB_CLASSES, .initialize = classifier_initialize, .gradient = classifier_gradient,           \
    .evaluate = classifier_evaluate, .metrics = {"accuracy"}, .flops = classifier_flops,                     \
    .descend = classifier_descend
