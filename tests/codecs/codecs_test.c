#include "codecs/coding.h"
#include "codecs/largest.h"
#include "model/tensors.h"
#include "options/option.h"
#include "support/random.h"

#include <math.h>

enum { CELLS = 300 };

static compression named(const char *name, const char *flags)
{
    return (compression){choice_of(family_find(&codecs, name, NULL), flags), FEEDBACK_NONE};
}

static coding coding_of(const compression *how, int sender, uint64_t index)
{
    coding code = {how, tensor_vector(NULL, GRADLAB_DOUBLES, CELLS)};
    coding_seed(&code, 1, sender, index);
    return code;
}

/* Magnitudes spread over three decades. */
static void draw(uint64_t seed, double scale, double *values)
{
    random_stream random = random_open(seed, "values", 0, 0);
    for (int i = 0; i < CELLS; i++)
        values[i] = scale * (2 * random_uniform(&random) - 1) * pow(10, -3 * random_uniform(&random));
}

/* The buffer has the stated size exactly, so that a sanitizer sees an overrun. */
static uint8_t *encode(const coding *code, const void *values)
{
    uint8_t *encoded = g_malloc(coding_bytes(code, 0));
    coding_encode(code, 0, values, encoded);
    return encoded;
}

static void add_round_trip(const coding *code, const void *values, double weight, void *sum)
{
    g_autofree uint8_t *encoded = encode(code, values);
    coding_add(code, (encodings){encoded, 1}, weight, sum);
}

static void sizes_are_those_of_the_formats(void)
{
    static const struct {
        const char *name;
        size_t size_bytes;
    } cases[] = {{"none", 2400},
                 {"float16", 640},
                 {"top-k", 360},
                 {"random-k", 240},
                 {"qsgd", 3 * 4 + 900 / 8 + 1},
                 {"sign", 3 * 4 + 300 / 8 + 1}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        compression how = named(cases[i].name, strcmp(cases[i].name, "qsgd") ? NULL : "bits=3");
        coding code = coding_of(&how, 0, 0);
        g_assert_cmpuint(coding_bytes(&code, 0), ==, cases[i].size_bytes);
    }
}

static void top_k_sends_the_largest(void)
{
    double values[CELLS], decoded[CELLS] = {0};
    for (int i = 0; i < CELLS; i++)
        values[i] = (i % 2 ? -1 : 1) * (i * 7 % 75); /* each magnitude four times, so ties straddle the cut */
    compression how = named("top-k", NULL);
    coding code = coding_of(&how, 0, 0);
    add_round_trip(&code, values, 1, decoded);
    int sent = 0;
    for (int i = 0; i < CELLS; i++) {
        sent += decoded[i] != 0;
        if (fabs(values[i]) != 67)
            g_assert_cmpfloat(decoded[i], ==, fabs(values[i]) > 67 ? values[i] : 0);
    }
    g_assert_cmpint(sent, ==, 30);
}

/* Hoeffding: the mean of n draws from an interval h misses by 3h / sqrt(n) with a chance of 3e-8. */
static void qsgd_is_unbiased(void)
{
    enum { DRAWS = 10000 };
    for (int bits = 2; bits <= 16; bits += bits < 5 ? 1 : 11) {
        g_autofree char *flags = g_strdup_printf("bits=%d", bits);
        compression how = named("qsgd", flags);
        double values[CELLS], mean[CELLS] = {0};
        draw(bits, 1, values);
        for (int index = 0; index < DRAWS; index++) {
            coding code = coding_of(&how, index % 4, index / 4);
            add_round_trip(&code, values, 1.0 / DRAWS, mean);
        }
        for (int i = 0; i < CELLS; i++)
            g_assert_cmpfloat_with_epsilon(mean[i], values[i], 3 * 2.0 / ((1 << bits) - 2) / sqrt(DRAWS));
    }
}

static void random_k_gives_every_cell_the_same_chance(void)
{
    enum { DRAWS = 10000 };
    compression how = named("random-k", "keep=0.7");
    double ones[CELLS], chances[CELLS] = {0};
    for (int i = 0; i < CELLS; i++)
        ones[i] = 1;
    for (int index = 0; index < DRAWS; index++) {
        coding code = coding_of(&how, 0, index);
        add_round_trip(&code, ones, 1.0 / DRAWS, chances);
    }
    for (int i = 0; i < CELLS; i++)
        g_assert_cmpfloat_with_epsilon(chances[i], 0.7, 3 / sqrt(DRAWS));
}

static void float16_rounds_to_eleven_bits_at_any_scale(void)
{
    for (int decade = -200; decade <= 200; decade += 20) {
        double values[CELLS], decoded[CELLS] = {0}, scale = pow(10, decade);
        draw(decade + 200, scale, values);
        values[0] = 0x1p-35 * scale; /* a subnormal half */
        compression how = named("float16", NULL);
        coding code = coding_of(&how, 0, 0);
        add_round_trip(&code, values, 1, decoded);
        g_assert_cmpfloat_with_epsilon(decoded[0], values[0], 0x1p-39 * scale);
        for (int i = 1; i < CELLS; i++) {
            int exponent;
            double mantissa = frexp(values[i], &exponent);
            g_assert_cmpfloat(decoded[i], ==, ldexp(nearbyint(ldexp((float)mantissa, 11)), exponent - 11));
        }
    }
}

static int by_falling_magnitude(const void *left, const void *right, void *tensor)
{
    uint32_t i = *(const uint32_t *)left, j = *(const uint32_t *)right;
    double a = fabs(gradlab_at(tensor, i)), b = fabs(gradlab_at(tensor, j));
    return a != b ? (a > b ? -1 : 1) : (i < j ? -1 : 1);
}

static int rising(const void *left, const void *right)
{
    return *(const uint32_t *)left < *(const uint32_t *)right ? -1 : 1;
}

/* The last shape is large just where the selection takes its sample, which misleads it. */
static void top_k_agrees_with_sorting(void)
{
    enum { COUNT = 20480, SHAPES = 4 };
    static double room[COUNT];
    static uint32_t order[COUNT];
    for (int trial = 0; trial < 6 * SHAPES; trial++) {
        random_stream random = random_open(1, "cells", 0, trial), sampler = {0};
        int shape = trial % SHAPES;
        size_t count = shape == 3 ? COUNT : 1 + random_below(&random, COUNT);
        gradlab_tensor tensor =
            tensor_vector(room, trial / SHAPES % 2 ? GRADLAB_FLOATS : GRADLAB_DOUBLES, count);
        for (uint32_t i = 0; i < count; i++) {
            double value = gradlab_normal(&random);
            gradlab_put(&tensor, i, shape == 1 ? round(value) : shape == 2 ? pow(value, 21) : value);
            order[i] = i;
        }
        for (size_t i = 0; shape == 3 && i < count; i += 10)
            gradlab_put(&tensor, i + random_below(&sampler, 10), 10 + (double)i);
        size_t wanted = 1 + (size_t)((double)(count - 1) * pow(random_uniform(&random), 2));
        qsort_r(order, count, sizeof *order, by_falling_magnitude, &tensor);
        qsort(order, wanted, sizeof *order, rising);
        g_autofree uint32_t *found = largest_cells(&tensor, wanted);
        g_assert_cmpmem(found, wanted * sizeof *found, order, wanted * sizeof *order);
    }
}

static void check_summation(const compression *how, const double *values, const double *other)
{
    double apart[CELLS] = {0}, together[CELLS] = {0};
    coding code = coding_of(how, 0, 5), others = coding_of(how, 1, 5);
    add_round_trip(&code, values, 1, apart);
    add_round_trip(&others, other, 1, apart);
    g_autofree uint8_t *left = encode(&code, values);
    g_autofree uint8_t *right = encode(&others, other);
    const gradlab_reduction *sum = coding_summation(&code, 0);
    sum->combine(left, left, right, coding_bytes(&code, 0) / sum->element_bytes, NULL);
    coding_add(&code, (encodings){left, 1}, 1, together);
    for (int i = 0; i < CELLS; i++)
        g_assert_cmpfloat(fabs(together[i] - apart[i]), <=, 0x1p-10 * fabs(apart[i]));
}

static void check_floats_against_doubles(const compression *how, double *values)
{
    float narrow[CELLS], narrow_sum[CELLS] = {0};
    double sum[CELLS] = {0};
    for (int i = 0; i < CELLS; i++)
        values[i] = narrow[i] = (float)values[i];
    coding code = coding_of(how, 0, 5);
    add_round_trip(&code, values, 0.3, sum);
    code.tensor.kind = GRADLAB_FLOATS;
    add_round_trip(&code, narrow, 0.3, narrow_sum);
    for (int i = 0; i < CELLS; i++)
        g_assert_cmpfloat(fabs(narrow_sum[i] - sum[i]), <=, 1e-6 * fabs(sum[i]));
}

static void keeps_its_promises(const void *name)
{
    double values[CELLS], other[CELLS], decoded[CELLS] = {0};
    draw(1, 1, values);
    draw(2, 1, other);
    compression usual = named(name, NULL);
    compression fullest = named(name, member_flag(usual.codec.member, "keep") ? "keep=1" : NULL);
    coding code = coding_of(&fullest, 0, 5);
    add_round_trip(&code, values, 1, decoded);
    double error = 0, norm = 0;
    for (int i = 0; i < CELLS; i++) {
        error += pow(decoded[i] - values[i], 2);
        norm += pow(values[i], 2);
    }
    g_assert_cmpfloat(error, <=, compression_distortion(&fullest) * norm);
    if (compression_codec(&usual)->summation)
        check_summation(&usual, values, other);
    check_floats_against_doubles(&usual, values);

    values[7] = NAN;
    add_round_trip(&code, values, 1, decoded);
    g_assert_false(isfinite(decoded[7]));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/codecs/sizes", sizes_are_those_of_the_formats);
    g_test_add_func("/codecs/top-k", top_k_sends_the_largest);
    g_test_add_func("/codecs/qsgd", qsgd_is_unbiased);
    g_test_add_func("/codecs/random-k", random_k_gives_every_cell_the_same_chance);
    g_test_add_func("/codecs/float16", float16_rounds_to_eleven_bits_at_any_scale);
    g_test_add_func("/codecs/top-k-against-sorting", top_k_agrees_with_sorting);
    for (const member *const *each = codecs.members; *each; each++) {
        g_autofree char *path = g_strdup_printf("/codecs/every/%s", (*each)->name);
        if (((const gradlab_codec *)*each)->takes_any_cells)
            g_test_add_data_func(path, (*each)->name, keeps_its_promises);
    }
    return g_test_run();
}
