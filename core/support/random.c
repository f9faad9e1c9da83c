#include "support/random.h"

#include "support/fail.h"

#include <glib.h>
#include <gsl/gsl_randist.h>

random_stream random_open(uint64_t seed, const char *purpose, uint64_t rank, uint64_t index)
{
    const uint64_t parts[] = {seed, g_str_hash(purpose), rank, index};
    random_stream stream = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        stream.state = random_bits(&stream) ^ parts[i];
    return (random_stream){random_bits(&stream)};
}

void random_shuffle(random_stream *stream, uint32_t *items, size_t count)
{
    for (; count > 1; count--) {
        size_t chosen = random_below(stream, count);
        uint32_t item = items[chosen];
        items[chosen] = items[count - 1];
        items[count - 1] = item;
    }
}

static unsigned long draw_integer(void *stream)
{
    return random_bits(stream) >> 32;
}

static double draw_uniform(void *stream)
{
    return random_uniform(stream);
}

gsl_rng random_as_gsl(random_stream *stream)
{
    static const gsl_rng_type type = {.name = "splitmix64",
                                      .max = UINT32_MAX,
                                      .size = sizeof(random_stream),
                                      .get = draw_integer,
                                      .get_double = draw_uniform};
    return (gsl_rng){.type = &type, .state = stream};
}

double gradlab_uniform(gradlab_random *stream)
{
    misuse_if_null(stream);
    return random_uniform(stream);
}

double gradlab_normal(gradlab_random *stream)
{
    misuse_if_null(stream);
    gsl_rng generator = random_as_gsl(stream);
    return gsl_ran_gaussian_ziggurat(&generator, 1);
}
