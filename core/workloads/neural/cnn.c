/* A convolutional network. The defaults are LeNet-5 (LeCun and others, 1998) as it is built today, with ReLU
 * and max pooling. */
#include "workloads/neural/classifier.h"

#include <math.h>

typedef struct {
    const char *channels, *shape;
    int kernel, padding;
} settings;

enum { PAD_NONE, PAD_FIRST, PAD_EVERY };

static const gradlab_flag flags[] = {
    {"channels", GRADLAB_TEXT, offsetof(settings, channels), "the output channels of each convolution",
     .preset = "6x16", .placeholder = "NxN"},
    {"kernel", GRADLAB_INTEGER, offsetof(settings, kernel), "the side of a convolution's kernel, in pixels",
     .preset = "5", .least = 1, .most = 31},
    {"padding", GRADLAB_WORD, offsetof(settings, padding),
     "which convolutions get a border of zeros, half as wide as the kernel", .preset = "first",
     .words = (const char *const[]){"none", "first", "every", NULL}},
    {"shape", GRADLAB_TEXT, offsetof(settings, shape), "the widths of the hidden fully connected layers",
     .preset = "120x84", .placeholder = "NxN"},
    {0},
};

/* A table's row may be a square image, either grey or in three colours, one after the other. No count of
 * features could be both. */
static bool find_image(image_shape *image, gradlab_model *model, const gradlab_samples *samples)
{
    *image = (image_shape){samples->channels, samples->height, samples->width};
    for (size_t channels = 1; channels <= 3 && image_cells(*image) != samples->features; channels += 2) {
        size_t side = lround(sqrt((double)samples->features / (double)channels));
        *image = (image_shape){channels, side, side};
    }
    if (image_cells(*image) == samples->features)
        return true;
    gradlab_refuse_model(model,
                         "cnn needs images, and %zu features are not the pixels of a square image in 1 or 3 "
                         "channels; mlp takes any features",
                         samples->features);
    return false;
}

static void *setup(gradlab_model *model, const void *given, const gradlab_samples *samples)
{
    const settings *self = given;
    classifier_shape shape = {.kernel = self->kernel};
    if (!layer_sizes_parse(&shape.filters, model, "channels", self->channels) ||
        !layer_sizes_parse(&shape.widths, model, "shape", self->shape) ||
        !find_image(&shape.image, model, samples))
        return NULL;
    shape.padded = self->padding == PAD_EVERY ? shape.filters.count : self->padding == PAD_FIRST;
    /* The usual 0.05 suits pixels of about 1; larger ones need less. */
    model->step = 0.05 * fmin(1, 2 * (double)samples->features / classifier_mean_square(samples));
    return classifier_setup(model, &shape, samples);
}

const gradlab_workload workload_cnn = {
    .about = {"cnn", "a convolutional network that classifies images; LeNet-5 by default",
              GRADLAB_FLAGS(flags, settings), .reads = GRADLAB_SAMPLE_OPTIONS,
              .presets = "method=gd batch=50 evaluate-on=10000"},
    .setup = setup,
    .clip = 5,
    CLASSIFIER_FIELDS,
};
