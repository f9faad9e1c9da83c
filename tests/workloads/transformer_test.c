/* The layers of the GPT, one at a time: values against their definitions in doubles, and gradients against
 * finite differences. */
#include "model/tensors.h"
#include "support/random.h"
#include "workloads/neural/embedding.h"
#include "workloads/neural/gelu.h"
#include "workloads/neural/transformer.h"

#include <math.h>

/* A layer as a function of one vector, which has its parameters and then its inputs. */
typedef struct subject subject;

struct subject {
    const void *layer;
    size_t rows, parameters, inputs, outputs;
    void (*forward)(const subject *self, const float *point, float *out);
    /* Follows a forward pass at the same point. The gradient is zeros at first. */
    void (*backward)(const subject *self, const float *point, const float *d_out, float *gradient);
    float *scratch;
};

static float *draw(size_t count, double deviation, uint64_t seed)
{
    random_stream random = random_open(seed, "test", 0, 0);
    float *cells = g_new(float, count);
    layer_draw_normal(cells, count, deviation, &random);
    return cells;
}

/* Working memory that spoils any result which reads it before writing it. */
static float *poisoned(size_t count)
{
    return memset(g_new(float, count), 0xff, count * sizeof(float));
}

static double weighted_output(const subject *self, float *point, size_t cell, float shift,
                              const float *weights)
{
    g_autofree float *out = poisoned(self->outputs);
    float before = point[cell];
    point[cell] += shift;
    self->forward(self, point, out);
    point[cell] = before;
    double sum = 0;
    for (size_t i = 0; i < self->outputs; i++)
        sum += (double)weights[i] * out[i];
    return sum;
}

/* Checks all cells of a small layer, and about 1,000 spread over a large one. */
static void check_gradient(const subject *self)
{
    size_t count = self->parameters + self->inputs;
    g_autofree float *point = draw(count, 0.5, 1), *d_out = draw(self->outputs, 1, 2);
    g_autofree float *gradient = g_new0(float, count);
    weighted_output(self, point, 0, 0, d_out);
    self->backward(self, point, d_out, gradient);
    for (size_t cell = 0; cell < count; cell += count / 1000 | 1) {
        /* The formula of fourth order allows a step that is far above the rounding of floats. */
        float h = 1.F / 64;
        double near =
            weighted_output(self, point, cell, h, d_out) - weighted_output(self, point, cell, -h, d_out);
        double far = weighted_output(self, point, cell, 2 * h, d_out) -
                     weighted_output(self, point, cell, -2 * h, d_out);
        double slope = (8 * near - far) / (12 * h);
        g_assert_cmpfloat_with_epsilon(gradient[cell], slope, 1e-3 * (1 + fabs(slope)));
    }
}

static void embed(const subject *self, const float *point, float *out)
{
    embedding_forward(self->layer, point, self->rows, (uint32_t[]){4, 0, 4, 2, 2, 4}, out);
}

static void embed_backward(const subject *self, G_GNUC_UNUSED const float *point, const float *d_out,
                           float *gradient)
{
    embedding_backward(self->layer, self->rows, (uint32_t[]){4, 0, 4, 2, 2, 4}, d_out,
                       (gradient_sink){gradient, 1, 0});
}

static void embedding_has_its_gradient(void)
{
    size_t vocabulary = 5, sequence = 3, width = 19, rows = 2 * sequence;
    g_autoptr(tensor_list) tensors = tensor_list_new(GRADLAB_FLOATS);
    embedding layer = embedding_add(&tensors->model, "tokens", "positions", vocabulary, sequence, width);
    check_gradient(&(subject){&layer, rows, tensors->cells, 0, rows * width, embed, embed_backward});
}

static void normalize(const subject *self, const float *point, float *out)
{
    layer_norm_forward(self->layer, point, self->rows, point + self->parameters, out,
                       (row_moments *)self->scratch);
}

static void normalize_backward(const subject *self, const float *point, const float *d_out, float *gradient)
{
    layer_norm_backward(self->layer, point, self->rows, point + self->parameters,
                        (row_moments *)self->scratch, d_out, gradient + self->parameters,
                        (gradient_sink){gradient, 1, 0});
}

static void layer_norm_has_its_gradient(void)
{
    size_t widths[] = {7, 300}, rows = 3;
    for (size_t i = 0; i < G_N_ELEMENTS(widths); i++) {
        g_autoptr(tensor_list) tensors = tensor_list_new(GRADLAB_FLOATS);
        layer_norm layer = layer_norm_add(&tensors->model, "norm", widths[i], 1);
        g_autofree float *moments = poisoned(2 * rows);
        size_t cells = rows * widths[i];
        check_gradient(
            &(subject){&layer, rows, tensors->cells, cells, cells, normalize, normalize_backward, moments});
    }
}

/* The large mean would swamp a variance that is taken as the mean square less the squared mean. */
static void layer_norm_has_its_values(void)
{
    float parameters[] = {1, 2, 3, 4, 0, 0, 10, 20}, in[] = {9997, 9999, 10001, 10003, 7, 7, 7, 7}, out[8];
    double unit = 1 / sqrt(5 + 1e-5),
           expected[] = {-3 * unit, -2 * unit, 10 + 3 * unit, 20 + 12 * unit, 0, 0, 10, 20};
    row_moments moments[2];
    layer_norm_forward(&(layer_norm){.width = 4, .bias = 4}, parameters, 2, in, out, moments);
    for (size_t i = 0; i < G_N_ELEMENTS(out); i++)
        g_assert_cmpfloat_with_epsilon(out[i], expected[i], 4e-6);
}

static double plain_gelu(double x)
{
    return x * erfc(-x / G_SQRT2) / 2;
}

static void gelu_has_its_values_and_gradient(void)
{
    enum { COUNT = 2001 };
    float in[COUNT], values[COUNT], slopes[COUNT], d_values[COUNT];
    for (int i = 0; i < COUNT; i++) {
        values[i] = in[i] = sinhf((float)(i - 1000) / 100); /* dense around 0, and out to 11,000 */
        d_values[i] = 2;
    }
    gelu_forward(COUNT, values, slopes);
    gelu_backward(COUNT, slopes, d_values);
    for (int i = 0; i < COUNT; i++) {
        double x = in[i], slope = (plain_gelu(x + 1e-4) - plain_gelu(x - 1e-4)) / 2e-4;
        g_assert_cmpfloat_with_epsilon(values[i], plain_gelu(x), 4e-7 * (1 + fabs(x)));
        g_assert_cmpfloat_with_epsilon(d_values[i], 2 * slope, 2e-6);
    }
}

/* Sequences of less than one block of queries, of whole blocks, and with a short last one; heads of less than
 * any vector, of whole vectors, and of neither. */
static const attention attention_shapes[] = {{1, 1, 1},   {5, 3, 2},   {64, 1, 32},
                                             {33, 2, 12}, {70, 1, 21}, {40, 1, 80}};

/* Cell `d` of one head's output at position `t`. `qkv` starts at the head's first query. */
static double plain_attention(const attention *shape, const float *qkv, size_t t, size_t d)
{
    size_t width = shape->heads * shape->head_width;
    double total = 0, sum = 0;
    for (size_t seen = 0; seen <= t; seen++) {
        const float *query = qkv + 3 * width * t, *key = qkv + 3 * width * seen + width, *value = key + width;
        double score = 0;
        for (size_t i = 0; i < shape->head_width; i++)
            score += (double)query[i] * key[i];
        double weight = exp(score / sqrt((double)shape->head_width));
        total += weight;
        sum += weight * value[d];
    }
    return sum / total;
}

static void check_attention(const attention *shape, double deviation)
{
    size_t width = shape->heads * shape->head_width, rows = 2 * shape->sequence;
    g_autofree float *qkv = draw(rows * 3 * width, deviation, 3), *out = poisoned(rows * width);
    g_autofree float *scratch = poisoned(attention_scratch_cells(shape));
    attention_forward(shape, rows, qkv, out, scratch);
    for (size_t cell = 0; cell < rows * width; cell++) {
        size_t row = cell / width, t = row % shape->sequence, d = cell % shape->head_width;
        double expected = plain_attention(shape, qkv + (row - t) * 3 * width + cell % width - d, t, d);
        g_assert_cmpfloat_with_epsilon(out[cell], expected, 3e-6 * pow(deviation, 3));
    }
}

static void attention_has_its_values(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(attention_shapes); i++) {
        check_attention(&attention_shapes[i], 1);
        check_attention(&attention_shapes[i], 8); /* scores whose exponentials overflow a float */
    }
}

static void attend(const subject *self, const float *point, float *out)
{
    attention_forward(self->layer, self->rows, point, out, self->scratch);
}

static void attend_backward(const subject *self, const float *point, const float *d_out, float *gradient)
{
    memset(gradient, 0xff, self->inputs * sizeof(float));
    attention_backward(self->layer, self->rows, point, d_out, gradient, self->scratch);
}

static void attention_has_its_gradient(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(attention_shapes); i++) {
        const attention *shape = &attention_shapes[i];
        size_t rows = 2 * shape->sequence, cells = rows * shape->heads * shape->head_width;
        g_autofree float *scratch = poisoned(attention_scratch_cells(shape));
        check_gradient(&(subject){shape, rows, 0, 3 * cells, cells, attend, attend_backward, scratch});
    }
}

typedef struct {
    transformer_block block;
    transformer_activations kept;
    transformer_scratch scratch;
} block_with_memory;

static void transform(const subject *self, const float *point, float *out)
{
    const block_with_memory *own = self->layer;
    g_autofree float *transposed = poisoned(self->parameters);
    transformer_transpose(&own->block, point, transposed);
    transformer_forward(&own->block, point, transposed, self->rows, point + self->parameters, out, own->kept,
                        own->scratch);
}

static void transform_backward(const subject *self, const float *point, const float *d_out, float *gradient)
{
    const block_with_memory *own = self->layer;
    float *d_values = memcpy(gradient + self->parameters, d_out, self->outputs * sizeof(float));
    transformer_backward(&own->block, point, self->rows, point + self->parameters, d_values, own->kept,
                         own->scratch, (gradient_sink){gradient, 1, 0});
}

/* On two sequences. */
static void with_block(attention shape, void (*check)(const subject *))
{
    enum { ROOM = 1 << 16 };
    g_autoptr(tensor_list) tensors = tensor_list_new(GRADLAB_FLOATS);
    block_with_memory own = {transformer_add(&tensors->model, "block", shape)};
    size_t rows = 2 * shape.sequence, cells = rows * own.block.width;
    g_autofree float *room = poisoned(ROOM);
    arena memory = {room};
    own.kept = transformer_take_activations(&own.block, rows, &memory);
    own.scratch = transformer_take_scratch(&own.block, rows, &memory);
    g_assert_cmpuint(memory.end, <=, ROOM);
    check(&(subject){&own, rows, tensors->cells, cells, cells, transform, transform_backward});
}

static void block_has_its_gradient(void)
{
    with_block((attention){5, 2, 4}, check_gradient);
}

static void check_causality(const subject *self)
{
    size_t width = self->outputs / self->rows, sequence = self->rows / 2;
    g_autofree float *point = draw(self->parameters + self->inputs, 0.5, 4);
    g_autofree float *before = poisoned(self->outputs), *after = poisoned(self->outputs);
    for (size_t changed = 0; changed < self->rows; changed++) {
        self->forward(self, point, before);
        point[self->parameters + changed * width] += 1;
        self->forward(self, point, after);
        for (size_t row = 0; row < self->rows; row++) {
            bool moved =
                memcmp((void *)(before + row * width), after + row * width, width * sizeof(float)) != 0;
            g_assert_cmpint(moved, ==, row >= changed && row / sequence == changed / sequence);
        }
    }
}

static void a_position_affects_only_the_rest_of_its_sequence(void)
{
    with_block((attention){70, 2, 4}, check_causality);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/embedding/gradient", embedding_has_its_gradient);
    g_test_add_func("/layer-norm/values", layer_norm_has_its_values);
    g_test_add_func("/layer-norm/gradient", layer_norm_has_its_gradient);
    g_test_add_func("/gelu/values-and-gradient", gelu_has_its_values_and_gradient);
    g_test_add_func("/attention/values", attention_has_its_values);
    g_test_add_func("/attention/gradient", attention_has_its_gradient);
    g_test_add_func("/block/gradient", block_has_its_gradient);
    g_test_add_func("/block/causality", a_position_affects_only_the_rest_of_its_sequence);
    return g_test_run();
}
