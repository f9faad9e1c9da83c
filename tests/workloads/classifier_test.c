/* The workloads softmax, mlp and cnn, through their descriptors. */
#include "model/tensors.h"
#include "support/plain_layers.h"
#include "support/random.h"
#include "support/refusal.h"

#include <math.h>

extern const gradlab_workload workload_softmax, workload_mlp, workload_cnn;

/* More than one chunk. */
enum { SAMPLES = 300, CLASSES = 10 };

typedef struct {
    const char *channels, *shape;
    int kernel, padding;
} cnn_settings;

enum { PAD_NONE, PAD_FIRST, PAD_EVERY };

typedef struct {
    const char *name;
    const gradlab_workload *workload;
    const void *settings;
    size_t features;
    size_t entries;    /* per sample, for LIBSVM */
    image_shape image; /* for bytes */
} example;

typedef struct {
    example about;
    gradlab_samples samples;
    double targets[SAMPLES];
    size_t offsets[SAMPLES + 1];
    uint32_t indices[SAMPLES];
    tensor_list *tensors;
    gradlab_batch batch;
    void *constants;
    float *parameters;
    double *exact; /* the parameters of the plain network */
} network;

static void network_free(network *self)
{
    tensor_list_free(self->tensors);
    g_aligned_free(self->batch.scratch);
    const void *owned[] = {self->constants,       self->parameters,    self->exact, self->samples.values,
                           self->samples.columns, self->samples.bytes, self};
    for (size_t i = 0; i < G_N_ELEMENTS(owned); i++)
        g_free((void *)owned[i]);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(network, network_free)

static void draw_samples(network *self, random_stream *random)
{
    size_t features = self->about.features, entries = self->about.entries;
    image_shape image = self->about.image;
    self->samples = (gradlab_samples){SAMPLES,     features, image.channels, image.height,
                                      image.width, CLASSES,  self->targets};
    for (uint32_t i = 0; i < SAMPLES; i++) {
        self->targets[i] = (double)random_below(random, CLASSES);
        self->indices[i] = SAMPLES - 1 - i;
        self->offsets[i + 1] = (i + 1) * entries;
    }
    if (image.channels) {
        self->samples.bytes = (uint8_t *)normal_floats(SAMPLES * features, 1, random);
        return;
    }
    self->samples.values = normal_floats(SAMPLES * (entries ? entries : features), 1, random);
    if (entries) {
        uint32_t *columns = g_new(uint32_t, SAMPLES * entries);
        for (size_t i = 0; i < SAMPLES * entries; i++)
            columns[i] = i % entries * (features / entries) + random_below(random, features / entries);
        self->samples.columns = columns;
        self->samples.offsets = self->offsets;
    }
}

static network *network_new(example about)
{
    random_stream random = random_open(1, "test", 0, 0);
    network *self = g_memdup2(&(network){about, .tensors = tensor_list_new(GRADLAB_FLOATS)}, sizeof *self);
    draw_samples(self, &random);
    self->constants = about.workload->setup(&self->tensors->model, about.settings, &self->samples);
    if (self->tensors->refusal)
        return self;
    size_t scratch_bytes = self->tensors->model.scratch_bytes;
    self->batch = (gradlab_batch){&self->samples, self->indices, SAMPLES,
                                  memset(g_aligned_alloc(1, scratch_bytes, 64), 0xff, scratch_bytes)};
    self->parameters = g_new(float, self->tensors->cells);
    about.workload->initialize(self->constants, self->parameters, &random);
    self->exact = doubles_of(self->tensors->cells, self->parameters);
    return self;
}

/* Knows the network only from its tensors' shapes, as PyTorch would. */
static double *plain_logits(const network *self, uint32_t sample)
{
    g_autofree float *row = g_new(float, self->samples.features);
    gradlab_gather(&self->samples, &sample, 1, row);
    double *values = doubles_of(self->samples.features, row);
    image_shape image = self->about.image;
    for (int i = 0; i < self->tensors->count; i += 2) {
        const tensor_place *place = &self->tensors->places[i];
        const size_t *shape = place->tensor.shape;
        const double *weight = self->exact + place->first_cell;
        const double *bias = i + 1 < self->tensors->count ? weight + place->tensor.count : NULL;
        g_autofree double *in = values;
        if (place->tensor.axes == 4) {
            int padding = ((const cnn_settings *)self->about.settings)->padding;
            size_t side = lround(sqrt((double)self->samples.features / (double)shape[1]));
            image = image.channels ? image : (image_shape){shape[1], side, side};
            bool padded = padding == PAD_EVERY || (padding == PAD_FIRST && i == 0);
            values =
                plain_convolution(&image, in, shape[0], shape[2], padded ? shape[2] / 2 : 0, weight, bias);
            continue;
        }
        values = plain_dense(shape[1], in, shape[0], weight, bias);
        for (size_t j = 0; i + 2 < self->tensors->count && j < shape[0]; j++)
            values[j] = fmax(values[j], 0);
    }
    return values;
}

static double plain_objective(const void *context)
{
    const network *self = context;
    double sum = 0,
           lambda = self->about.workload == &workload_softmax ? *(const double *)self->about.settings : 0;
    for (size_t i = 0; i < self->batch.count; i++) {
        g_autofree double *logits = plain_logits(self, self->indices[i]);
        sum += plain_cross_entropy(CLASSES, logits, (size_t)self->targets[self->indices[i]]) /
               (double)self->batch.count;
    }
    for (size_t cell = 0; cell < self->tensors->places[0].tensor.count; cell++)
        sum += lambda / 2 * self->exact[cell] * self->exact[cell];
    return sum;
}

static float *gradient_of(const network *self)
{
    float *gradient = memset(g_new(float, self->tensors->cells), 0xff, tensor_list_bytes(self->tensors));
    self->about.workload->gradient(self->constants, self->parameters, &self->batch, gradient);
    return gradient;
}

static void check_evaluation(const network *self)
{
    const gradlab_workload *workload = self->about.workload;
    double sums[2] = {0}, right = 0,
           penalty = workload->penalty ? workload->penalty(self->constants, self->parameters) : 0;
    workload->evaluate(self->constants, self->parameters, &self->batch, sums);
    g_assert_cmpfloat_with_epsilon(sums[0] / (double)self->batch.count + penalty, plain_objective(self),
                                   1e-6);
    for (size_t i = 0; i < self->batch.count; i++) {
        g_autofree double *logits = plain_logits(self, self->indices[i]);
        size_t best = 0;
        for (size_t c = 1; c < CLASSES; c++)
            best = logits[c] > logits[best] ? c : best;
        right += (double)best == self->targets[self->indices[i]];
    }
    g_assert_cmpfloat(sums[1], ==, right);
}

/* In each tensor at its steepest cell, and at two others. */
static void check_gradient(const network *self, const float *gradient)
{
    for (const tensor_place *place = self->tensors->places;
         place < self->tensors->places + self->tensors->count; place++) {
        size_t first = place->first_cell, count = place->tensor.count,
               cells[] = {first, first + count / 2, first + count - 1};
        for (size_t cell = first; cell < first + count; cell++)
            cells[0] = fabsf(gradient[cell]) > fabsf(gradient[cells[0]]) ? cell : cells[0];
        double tolerance = 1e-4 * fabsf(gradient[cells[0]]);
        for (size_t i = 0; i < G_N_ELEMENTS(cells); i++) {
            double slope = central_difference(plain_objective, self, self->exact + cells[i]);
            g_assert_cmpfloat_with_epsilon(gradient[cells[i]], slope, tolerance);
        }
    }
}

static void matches_the_plain_network(const void *about)
{
    g_autoptr(network) self = network_new(*(const example *)about);
    g_assert_no_error(self->tensors->refusal);
    const size_t batches[] = {1, 7, SAMPLES};
    for (size_t i = 0; i < G_N_ELEMENTS(batches); i++) {
        self->batch.count = batches[i];
        check_evaluation(self);
        g_autofree float *gradient = gradient_of(self);
        check_gradient(self, gradient);
        g_autofree float *stepped = g_memdup2(self->parameters, tensor_list_bytes(self->tensors));
        self->about.workload->descend(self->constants, stepped, &self->batch, 0.5);
        for (size_t cell = 0; cell < self->tensors->cells; cell++)
            g_assert_cmpfloat_with_epsilon(stepped[cell], self->exact[cell] - 0.5 * gradient[cell], 1e-6);
    }
}

static const example examples[] = {
    {"softmax-table", &workload_softmax, &(const double){0.3}, 20},
    {"softmax-libsvm", &workload_softmax, &(const double){0.3}, 20, 5},
    {"softmax-wide", &workload_softmax, &(const double){0}, 300, 4},
    {"softmax-wide-penalized", &workload_softmax, &(const double){0.3}, 300, 4},
    {"mlp-table", &workload_mlp, &(const char *const){"17x9x13"}, 23},
    {"mlp-wide", &workload_mlp, &(const char *const){"11"}, 300, 4},
    {"cnn-images", &workload_cnn, &(const cnn_settings){"3x5", "12", 3, PAD_FIRST}, 198, .image = {2, 9, 11}},
    {"cnn-grey-table", &workload_cnn, &(const cnn_settings){"4x3x6", "15x14", 3, PAD_EVERY}, 64},
    {"cnn-colour-table", &workload_cnn, &(const cnn_settings){"4", "8", 2, PAD_NONE}, 75},
};

static const example lenet = {"", &workload_cnn, &(const cnn_settings){"6x16", "120x84", 5, PAD_FIRST}, 784};

static void lenet_has_the_tensors_and_the_start_of_pytorch(void)
{
    g_autoptr(network) self = network_new(lenet);
    g_autoptr(GString) listing = g_string_new(NULL);
    for (int i = 0; i < self->tensors->count; i++) {
        gradlab_tensor tensor = self->tensors->places[i].tensor;
        g_string_append(listing, tensor.name);
        for (int axis = 0; axis < tensor.axes; axis++)
            g_string_append_printf(listing, " %zu", tensor.shape[axis]);
        g_string_append(listing, tensor.hidden ? " hidden; " : "; ");
        const double fans_in[] = {25, 150, 400, 120, 84}, fan_in = fans_in[i / 2];
        double largest = 0;
        for (size_t cell = 0; cell < tensor.count; cell++)
            largest = fmax(largest, fabsf(self->parameters[self->tensors->places[i].first_cell + cell]) *
                                        sqrt(fan_in));
        g_assert_true(largest <= 1 && largest > 1 - 5.0 / (double)tensor.count);
    }
    g_assert_cmpstr(listing->str, ==,
                    "conv1.weight 6 1 5 5 hidden; conv1.bias 6; conv2.weight 16 6 5 5 hidden; conv2.bias 16; "
                    "fc1.weight 120 400 hidden; fc1.bias 120; fc2.weight 84 120 hidden; fc2.bias 84; "
                    "fc3.weight 10 84; fc3.bias 10; ");
}

static void flops_are_those_of_the_products(void)
{
    g_autoptr(network) images = network_new(lenet);
    double first = 2. * 28 * 28 * 6 * 25,
           all = first + 2. * (10 * 10 * 16 * 150 + 400 * 120 + 120 * 84 + 84 * 10);
    g_assert_cmpfloat_with_epsilon(images->tensors->model.forward_flops / all, 1.005, 0.005);
    g_assert_cmpfloat_with_epsilon(tensor_list_backward_flops(images->tensors) / (2 * all - first), 1.005,
                                   0.005);
    g_assert_cmpfloat_with_epsilon(
        workload_cnn.flops(images->constants, &images->batch) / SAMPLES / (3 * all - first), 1.005, 0.005);

    /* A million features cost nothing but their entries, and no dense rows are kept for them. */
    g_autoptr(network) wide = network_new((example){"", &workload_softmax, &(double){0}, 1000000, 100});
    g_assert_cmpfloat_with_epsilon(
        workload_softmax.flops(wide->constants, &wide->batch) / SAMPLES / (4 * 100 * CLASSES), 1.01, 0.01);
    g_assert_cmpuint(wide->tensors->model.scratch_bytes, <, tensor_list_bytes(wide->tensors) + 100000);
}

typedef struct {
    const float *final;
    float *gradient;
    size_t cells, ready_from;
    int calls;
} listener;

static void on_ready(const gradlab_batch *batch, size_t first_cell)
{
    listener *self = batch->listener;
    size_t bytes = (self->cells - first_cell) * sizeof(float);
    g_assert_cmpuint(first_cell, <, self->ready_from);
    g_assert_cmpmem(self->gradient + first_cell, bytes, self->final + first_cell, bytes);
    self->ready_from = first_cell;
    self->calls++;
}

static void each_layer_is_announced_once_it_is_final(void)
{
    g_autoptr(network) self = network_new(lenet);
    size_t cells = self->tensors->cells;
    g_autofree float *final = gradient_of(self), *gradient = g_new0(float, cells);
    listener heard = {final, gradient, cells, cells};
    self->batch.on_ready = on_ready;
    self->batch.listener = &heard;
    workload_cnn.gradient(self->constants, self->parameters, &self->batch, gradient);
    g_assert_cmpint(heard.calls, ==, 5);
    g_assert_cmpuint(heard.ready_from, ==, 0);
}

static void impossible_shapes_are_refused(void)
{
    const example impossible[] = {
        {"--shape wide", &workload_mlp, &(const char *){"wide"}, 4},
        {"--shape 200x0", &workload_mlp, &(const char *){"200x0"}, 4},
        {"--shape 200x", &workload_mlp, &(const char *){"200x"}, 4},
        {"--shape -3", &workload_mlp, &(const char *){"-3"}, 4},
        {"--shape", &workload_mlp, &(const char *){""}, 4},
        {"from 1 to 1048576", &workload_mlp, &(const char *){"99999999999999999999"}, 4},
        {"fc2.weight this model passes the limit", &workload_mlp, &(const char *){"100000x100000"}, 4},
        {"--channels 6x0", &workload_cnn, &(cnn_settings){"6x0", "9", 5}, 784},
        {"123 features are not the pixels", &workload_cnn, lenet.settings, 123},
        {"too small: conv2 gets 4x4 pixels, and its 5x5 kernel and pooling need at least 6x6", &workload_cnn,
         lenet.settings, 64},
        {"values per image", &workload_cnn, &(cnn_settings){"1000000", "9", 5}, 784},
        {"conv2.weight this model passes the limit", &workload_cnn, &(cnn_settings){"100000x100000", "9", 5},
         784},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(impossible); i++) {
        g_autoptr(network) self = network_new(impossible[i]);
        assert_refused(self->tensors->refusal, impossible[i].name);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(examples); i++) {
        g_autofree char *path = g_strconcat("/classifier/plain/", examples[i].name, NULL);
        g_test_add_data_func(path, &examples[i], matches_the_plain_network);
    }
    g_test_add_func("/classifier/lenet", lenet_has_the_tensors_and_the_start_of_pytorch);
    g_test_add_func("/classifier/flops", flops_are_those_of_the_products);
    g_test_add_func("/classifier/ready", each_layer_is_announced_once_it_is_final);
    g_test_add_func("/classifier/refusals", impossible_shapes_are_refused);
    return g_test_run();
}
