/* The layers of the classifiers: values against plain loops, and gradients against their finite differences.
 */
#include "model/tensors.h"
#include "support/plain_layers.h"
#include "support/random.h"
#include "workloads/neural/cross_entropy.h"
#include "workloads/neural/dense.h"
#include "workloads/neural/exponential.h"

#include <math.h>

enum { ROWS = 3 };

/* A layer under test, whose loss is the product of its output with `d_out`. */
typedef struct {
    const convolution_layer *convolution; /* or NULL */
    const dense_layer *dense;
    size_t cells, inputs, outputs;
    float *parameters, *in, *out, *d_out, *d_in, *gradient;
    double *exact_parameters, *exact_in;
} trial;

static void draw(trial *self, random_stream *random)
{
    self->parameters = normal_floats(self->cells, 0.2, random);
    self->in = normal_floats(ROWS * self->inputs, 1, random);
    self->d_out = normal_floats(ROWS * self->outputs, 1, random);
    /* None of these may be read before it is written. */
    self->out = normal_floats(ROWS * self->outputs, NAN, random);
    self->d_in = normal_floats(ROWS * self->inputs, NAN, random);
    self->gradient = normal_floats(self->cells, NAN, random);
    self->exact_parameters = doubles_of(self->cells, self->parameters);
    self->exact_in = doubles_of(ROWS * self->inputs, self->in);
}

static double *plain_output(const trial *self, size_t row)
{
    const double *in = self->exact_in + row * self->inputs, *parameters = self->exact_parameters;
    const convolution_layer *layer = self->convolution;
    if (!layer)
        return plain_dense(self->inputs, in, self->outputs, parameters,
                           self->dense->has_bias ? parameters + self->dense->bias : NULL);
    image_shape shape = layer->in;
    double *out = plain_convolution(&shape, in, layer->out.channels, layer->kernel, layer->padding,
                                    parameters, parameters + layer->bias);
    g_assert_cmpmem(&shape, sizeof shape, &layer->out, sizeof shape);
    return out;
}

static double plain_loss(const void *context)
{
    const trial *self = context;
    double loss = 0;
    for (size_t row = 0; row < ROWS; row++) {
        g_autofree double *out = plain_output(self, row);
        for (size_t i = 0; i < self->outputs; i++)
            loss += out[i] * self->d_out[row * self->outputs + i];
    }
    return loss;
}

/* Checks every output, and some slopes: the last, which is a bias's, and others at random. */
static void check_and_clear(trial *self, random_stream *random)
{
    for (size_t row = 0; row < ROWS; row++) {
        g_autofree double *out = plain_output(self, row);
        for (size_t i = 0; i < self->outputs; i++)
            g_assert_cmpfloat_with_epsilon(self->out[row * self->outputs + i], out[i], 1e-4);
    }
    for (int i = 0; i < 8; i++) {
        size_t cell = i ? random_below(random, self->cells) : self->cells - 1;
        size_t input = random_below(random, ROWS * self->inputs);
        double slope = central_difference(plain_loss, self, self->exact_parameters + cell);
        g_assert_cmpfloat_with_epsilon(self->gradient[cell], slope, 2e-4);
        slope = central_difference(plain_loss, self, self->exact_in + input);
        g_assert_cmpfloat_with_epsilon(self->d_in[input], slope, 2e-4);
    }
    void *owned[] = {
        self->parameters,       self->in,      self->out, self->d_out, self->d_in, self->gradient,
        self->exact_parameters, self->exact_in};
    for (size_t i = 0; i < G_N_ELEMENTS(owned); i++)
        g_free(owned[i]);
}

static void dense_layers_match_the_plain_loop(void)
{
    random_stream random = random_open(1, "test", 0, 0);
    for (int i = 0; i < 40; i++) {
        g_autoptr(tensor_list) tensors = tensor_list_new(GRADLAB_FLOATS);
        dense_shape shape = {1 + random_below(&random, 300), 1 + random_below(&random, 300),
                             .without_bias = i % 2};
        dense_layer layer = dense_add(&tensors->model, "fc", shape);
        trial t = {NULL, &layer, tensors->cells, shape.inputs, shape.outputs};
        draw(&t, &random);
        dense_forward(&layer, t.parameters, ROWS, t.in, t.out);
        dense_backward(&layer, t.parameters, ROWS, t.in, t.d_out, t.d_in, (gradient_sink){t.gradient, 1, 0});
        check_and_clear(&t, &random);
    }
}

static void check_convolution(const kernel_set *kernels, convolution_shape shape, random_stream *random)
{
    g_autoptr(tensor_list) tensors = tensor_list_new(GRADLAB_FLOATS);
    convolution_layer layer;
    g_assert_true(convolution_add(&layer, &tensors->model, "conv", shape));
    layer.kernels = kernels;
    trial t = {&layer, NULL, tensors->cells, image_cells(layer.in), image_cells(layer.out)};
    draw(&t, random);
    g_autofree uint8_t *winners = g_malloc(ROWS * t.outputs);
    size_t scratch_bytes = convolution_scratch_bytes(&layer);
    void *scratch = g_aligned_alloc(1, scratch_bytes, 64);
    convolution_forward(&layer, t.parameters, ROWS, t.in, t.out, winners,
                        memset(scratch, 0xff, scratch_bytes));
    convolution_backward(&layer, t.parameters, ROWS, t.in, winners, t.d_out, t.d_in,
                         (gradient_sink){t.gradient, 1, 0}, memset(scratch, 0xff, scratch_bytes));
    g_aligned_free(scratch);
    check_and_clear(&t, random);
}

static void convolutions_match_the_plain_loop_at_every_width_of_vector(void)
{
    random_stream random = random_open(2, "test", 0, 0);
    for (const kernel_set *const *set = kernel_sets; *set; set++)
        for (int i = 0; (*set)->runs_here() && i < 30; i++) {
            /* Large images with few channels, and the other way round, which are convolved differently. */
            size_t kernel = 1 + random_below(&random, 5), spare = i % 2 ? 28 : 5;
            image_shape in = {1 + random_below(&random, i % 2 ? 3 : 20),
                              kernel + 1 + random_below(&random, spare),
                              kernel + 1 + random_below(&random, spare)};
            size_t filters = 1 + random_below(&random, i % 2 ? 14 : 70);
            check_convolution(*set, (convolution_shape){in, filters, kernel, random_below(&random, kernel)},
                              &random);
        }
}

typedef struct {
    size_t classes, label;
    double *logits;
} guess;

static double loss_of_guess(const void *context)
{
    const guess *self = context;
    return plain_cross_entropy(self->classes, self->logits, self->label);
}

static void cross_entropy_matches_the_plain_loop(void)
{
    random_stream random = random_open(3, "test", 0, 0);
    for (size_t classes = 2; classes < 70; classes++) {
        g_autofree float *logits = normal_floats(classes, classes % 2 ? 2 : 60, &random);
        g_autofree float *slopes = g_memdup2(logits, classes * sizeof(float));
        g_autofree double *exact = doubles_of(classes, logits);
        uint32_t label = random_below(&random, classes);
        guess plain = {classes, label, exact};
        g_assert_cmpfloat_with_epsilon(cross_entropy_forward(1, classes, logits, &label).loss,
                                       loss_of_guess(&plain), 5e-5);
        cross_entropy_backward(1, classes, slopes, &label, 0.5F);
        for (size_t c = 0; c < classes; c++) {
            g_assert_cmpfloat_with_epsilon(slopes[c],
                                           central_difference(loss_of_guess, &plain, exact + c) / 2, 2e-6);
            g_assert_cmpint(fpclassify(slopes[c]), !=, FP_SUBNORMAL);
        }
    }
}

static void the_first_of_equal_logits_is_the_guess(void)
{
    for (uint32_t label = 0; label < 4; label++)
        g_assert_cmpuint(cross_entropy_forward(1, 4, (float[]){1, 3, 3, 2}, &label).right, ==, label == 1);
    /* A model that diverged is neither right nor of finite loss. */
    cross_entropy_sums sums = cross_entropy_forward(1, 2, (float[]){NAN, NAN}, &(uint32_t){0});
    g_assert_true(isnan(sums.loss) && sums.right == 0);
}

static void the_exponential_is_that_of_libm(void)
{
    for (int i = 0; i <= 50000; i++) {
        float x = (float)i / -1000;
        g_assert_cmpfloat_with_epsilon(exp_nonpositive(x) / exp((double)x), 1, 2e-7);
    }
    g_assert_cmpfloat(exp_nonpositive(-90) + exp_nonpositive(-1e30F) + exp_nonpositive(-INFINITY), ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/dense", dense_layers_match_the_plain_loop);
    g_test_add_func("/convolution", convolutions_match_the_plain_loop_at_every_width_of_vector);
    g_test_add_func("/cross-entropy/plain", cross_entropy_matches_the_plain_loop);
    g_test_add_func("/cross-entropy/ties", the_first_of_equal_logits_is_the_guess);
    g_test_add_func("/exponential", the_exponential_is_that_of_libm);
    return g_test_run();
}
