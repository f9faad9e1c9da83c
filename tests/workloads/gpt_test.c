#include "model/state.h"
#include "optimizers/optimizer.h"
#include "options/option.h"
#include "support/random.h"
#include "support/simd.h"

#include <math.h>

extern const gradlab_workload workload_gpt;

enum { WINDOWS = 2000 };

typedef struct {
    int layers, hidden, heads, sequence;
} shape;

typedef struct {
    shape settings;
    uint8_t *text;
    uint32_t indices[WINDOWS];
    gradlab_samples samples;
    tensor_list *tensors;
    void *constants, *scratch;
    float *parameters, *gradient;
} fixture;

static void fixture_free(fixture *self)
{
    tensor_list_free(self->tensors);
    free(self->constants);
    g_aligned_free(self->scratch);
    g_free(self->text);
    g_free(self->parameters);
    g_free(self->gradient);
    g_free(self);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fixture, fixture_free)

/* The text is pairs of random letters out of four, each pair written twice: abab cdcd ... */
static fixture *fixture_new(shape settings)
{
    fixture *self = g_new0(fixture, 1);
    random_stream random = random_open(1, "test", 0, 0);
    self->settings = settings;
    size_t length = WINDOWS * workload_gpt.window(&settings) + 1;
    self->text = g_malloc(length);
    for (size_t i = 0; i < length; i++)
        self->text[i] = i % 4 < 2 ? 252 + random_below(&random, 4) : self->text[i - 2];
    for (uint32_t i = 0; i < WINDOWS; i++)
        self->indices[i] = WINDOWS - 1 - i;
    self->samples = (gradlab_samples){WINDOWS, settings.sequence, .classes = 256, .bytes = self->text};
    self->tensors = tensor_list_new(GRADLAB_FLOATS);
    self->constants = workload_gpt.setup(&self->tensors->model, &self->settings, &self->samples);
    g_assert_no_error(self->tensors->refusal);
    self->scratch = g_aligned_alloc(1, self->tensors->model.scratch_bytes, CACHE_LINE_BYTES);
    self->parameters = g_new0(float, self->tensors->cells);
    self->gradient = g_new(float, self->tensors->cells);
    workload_gpt.initialize(self->constants, self->parameters, &random);
    return self;
}

/* The scratch and the gradient are filled with NaN, since neither may be read before it is written. */
static gradlab_batch batch_of(const fixture *self, size_t first, size_t count)
{
    memset(self->scratch, 0xff, self->tensors->model.scratch_bytes);
    return (gradlab_batch){&self->samples, self->indices + first, count, self->scratch};
}

static void differentiate(fixture *self, gradlab_batch batch)
{
    memset(self->gradient, 0xff, tensor_list_bytes(self->tensors));
    workload_gpt.gradient(self->constants, self->parameters, &batch, self->gradient);
}

typedef struct {
    double loss, accuracy;
} scores;

static scores score(const fixture *self, gradlab_batch batch)
{
    double sums[2] = {0};
    workload_gpt.evaluate(self->constants, self->parameters, &batch, sums);
    return (scores){sums[0] / (double)batch.count, sums[1] / (double)batch.count};
}

static void has_the_tensors_of_nanogpt(void)
{
    g_autoptr(fixture) self = fixture_new((shape){2, 128, 4, 64});
    g_assert_cmpuint(self->tensors->cells, ==, 437760);
    g_autoptr(GString) listing = g_string_new(NULL);
    for (int i = 0; i < self->tensors->count; i++) {
        const gradlab_tensor *tensor = &self->tensors->places[i].tensor;
        g_assert_true(g_str_has_prefix(tensor->name, "transformer."));
        if (!strstr(tensor->name, ".h.0."))
            g_string_append_printf(listing, "%s %zu %zu%s\n", strchr(tensor->name, '.') + 1, tensor->shape[0],
                                   tensor->shape[1], tensor->hidden ? " hidden" : "");
    }
    g_assert_cmpstr(listing->str, ==,
                    "wte.weight 256 128\nwpe.weight 64 128\n"
                    "h.1.ln_1.weight 128 0\nh.1.ln_1.bias 128 0\n"
                    "h.1.attn.c_attn.weight 384 128 hidden\nh.1.attn.c_attn.bias 384 0\n"
                    "h.1.attn.c_proj.weight 128 128 hidden\nh.1.attn.c_proj.bias 128 0\n"
                    "h.1.ln_2.weight 128 0\nh.1.ln_2.bias 128 0\n"
                    "h.1.mlp.c_fc.weight 512 128 hidden\nh.1.mlp.c_fc.bias 512 0\n"
                    "h.1.mlp.c_proj.weight 128 512 hidden\nh.1.mlp.c_proj.bias 128 0\n"
                    "ln_f.weight 128 0\nln_f.bias 128 0\n");
}

static void starts_as_gpt2_does(void)
{
    g_autoptr(fixture) self = fixture_new((shape){2, 128, 4, 64});
    for (int i = 0; i < self->tensors->count; i++) {
        gradlab_tensor tensor = self->tensors->places[i].tensor;
        double squares = 0;
        for (size_t cell = 0; cell < tensor.count; cell++)
            squares += pow(self->parameters[self->tensors->places[i].first_cell + cell], 2);
        double expected = tensor.axes == 2 ? 0.02 : g_str_has_suffix(tensor.name, ".weight");
        g_assert_cmpfloat_with_epsilon(sqrt(squares / (double)tensor.count), expected, 5e-4);
    }
}

/* Kaplan and others (2020) count 2 flops per weight and 2 layers sequence width for attention, per token, and
 * twice that for the backward pass. They leave out the work that is linear in the width. */
static void counts_the_usual_flops(void)
{
    g_autoptr(fixture) self = fixture_new((shape){2, 128, 2, 512});
    double usual = 512 * (2 * (2 * 12 * 128 * 128 + 256 * 128) + 2 * 2 * 512 * 128.0);
    g_assert_cmpfloat_with_epsilon(self->tensors->model.forward_flops / usual, 1.015, 0.015);
    g_assert_cmpfloat_with_epsilon(tensor_list_backward_flops(self->tensors) / (2 * usual), 1.01, 0.01);
}

/* For each tensor, along a random direction. */
static void gradient_matches_finite_differences(void)
{
    g_autoptr(fixture) self = fixture_new((shape){2, 12, 3, 37});
    random_stream random = random_open(2, "test", 0, 0);
    for (size_t cell = 0; cell < self->tensors->cells; cell++)
        self->parameters[cell] += 0.3F * (float)gradlab_normal(&random);
    differentiate(self, batch_of(self, 0, 11));
    for (int i = 0; i < self->tensors->count; i++) {
        gradlab_tensor tensor = tensor_list_view(self->tensors, i, self->parameters);
        gradlab_tensor direction = tensor;
        const float *slopes = self->gradient + self->tensors->places[i].first_cell;
        g_autofree float *signs = direction.cells = g_new(float, tensor.count);
        double claimed = 0, h = 0.002;
        for (size_t cell = 0; cell < tensor.count; cell++) {
            signs[cell] = random_below(&random, 2) ? 1 : -1;
            claimed += signs[cell] * slopes[cell];
        }
        gradlab_add(&tensor, h, &direction);
        double above = score(self, batch_of(self, 0, 11)).loss;
        gradlab_add(&tensor, -2 * h, &direction);
        double slope = (above - score(self, batch_of(self, 0, 11)).loss) / (2 * h);
        gradlab_add(&tensor, h, &direction);
        g_assert_cmpfloat_with_epsilon(claimed, slope, 5e-5 + 2e-3 * fabs(slope));
    }
}

static void a_batch_of_many_chunks_is_the_mean_of_its_samples(void)
{
    enum { COUNT = 67 };
    g_autoptr(fixture) self = fixture_new((shape){2, 16, 2, 20});
    g_autofree double *mean = g_new0(double, self->tensors->cells);
    double loss = 0;
    for (size_t sample = 0; sample < COUNT; sample++) {
        differentiate(self, batch_of(self, sample, 1));
        loss += score(self, batch_of(self, sample, 1)).loss / COUNT;
        for (size_t cell = 0; cell < self->tensors->cells; cell++)
            mean[cell] += self->gradient[cell] / (double)COUNT;
    }
    differentiate(self, batch_of(self, 0, COUNT));
    g_assert_cmpfloat_with_epsilon(score(self, batch_of(self, 0, COUNT)).loss, loss, 1e-6);
    for (size_t cell = 0; cell < self->tensors->cells; cell++)
        g_assert_cmpfloat_with_epsilon(self->gradient[cell], mean[cell], 1e-6);
}

typedef struct {
    const fixture *source;
    float *sent;
    size_t first_sent;
    int parts;
} early_sender;

static void send_part(const gradlab_batch *batch, size_t first_cell)
{
    early_sender *self = batch->listener;
    g_assert_cmpuint(first_cell, <, self->first_sent);
    memcpy(self->sent + first_cell, self->source->gradient + first_cell,
           (self->first_sent - first_cell) * sizeof(float));
    self->first_sent = first_cell;
    self->parts++;
}

static void announces_each_block_when_it_is_final(void)
{
    g_autoptr(fixture) self = fixture_new((shape){3, 16, 2, 20});
    g_autofree float *sent = g_new0(float, self->tensors->cells);
    early_sender sender = {self, sent, self->tensors->cells};
    gradlab_batch batch = batch_of(self, 0, 67);
    batch.on_ready = send_part;
    batch.listener = &sender;
    differentiate(self, batch);
    g_assert_cmpint(sender.parts, ==, 4);
    g_assert_cmpmem(sent, tensor_list_bytes(self->tensors), self->gradient, tensor_list_bytes(self->tensors));
}

/* Half of the text is random, at ln 4 nats per byte, and half needs attention to the byte before the last. A
 * model that saw its targets would do better than that, and one without attention no better than ln 4
 * throughout. */
static void reaches_the_entropy_of_the_text(void)
{
    enum { BATCH = 16, HELD_OUT = 400 };
    g_autoptr(fixture) self = fixture_new((shape){1, 32, 2, 8});
    optimizer_settings adam = {.rule = choice_of(family_find(&optimizers, "adam", NULL), "")};
    g_autoptr(gradlab_state) state = state_new();
    for (size_t step = 0; step < 600; step++) {
        differentiate(self, batch_of(self, HELD_OUT + step * BATCH % (WINDOWS - HELD_OUT), BATCH));
        optimizer_step(&adam, self->tensors, state, self->parameters, self->gradient,
                       0.003 * (1 - step / 600.));
    }
    scores reached = score(self, batch_of(self, 0, HELD_OUT));
    g_assert_cmpfloat_with_epsilon(reached.loss, log(4) / 2 + 0.03, 0.035);
    g_assert_cmpfloat_with_epsilon(reached.accuracy, (1 + 0.25) / 2, 0.02);
}

static void check_refusal(shape settings, const char *cause)
{
    g_autoptr(tensor_list) tensors = tensor_list_new(GRADLAB_FLOATS);
    free(workload_gpt.setup(&tensors->model, &settings, &(gradlab_samples){1, settings.sequence}));
    g_assert_error(tensors->refusal, FAULT_DOMAIN, FAULT_INPUT);
    g_assert_nonnull(strstr(tensors->refusal->message, cause));
}

static void refuses_impossible_shapes(void)
{
    check_refusal((shape){2, 128, 5, 64}, "--heads 5 does not divide --hidden 128");
    check_refusal((shape){2, 4, 8, 64}, "--heads 8 does not divide --hidden 4");
    check_refusal((shape){96, 12288, 96, 2048}, "parameters of transformer.h.0.mlp.c_fc.weight");
    check_refusal((shape){1024, 1 << 16, 1, 1 << 20}, "parameters of transformer.wpe.weight");
    check_refusal((shape){2, 128, 4, 1 << 20}, "lower --sequence");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/gpt/tensors", has_the_tensors_of_nanogpt);
    g_test_add_func("/gpt/start", starts_as_gpt2_does);
    g_test_add_func("/gpt/flops", counts_the_usual_flops);
    g_test_add_func("/gpt/gradient", gradient_matches_finite_differences);
    g_test_add_func("/gpt/chunks", a_batch_of_many_chunks_is_the_mean_of_its_samples);
    g_test_add_func("/gpt/ready", announces_each_block_when_it_is_final);
    g_test_add_func("/gpt/learning", reaches_the_entropy_of_the_text);
    g_test_add_func("/gpt/refusals", refuses_impossible_shapes);
    return g_test_run();
}
