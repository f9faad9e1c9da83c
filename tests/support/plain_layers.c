#include "support/plain_layers.h"

#include <glib.h>
#include <math.h>

static double filter_at(image_shape shape, const double *in, const double *filter, size_t kernel, long top,
                        long left)
{
    double sum = 0;
    for (size_t c = 0; c < shape.channels; c++)
        for (long y = top; y < top + (long)kernel; y++)
            for (long x = left; x < left + (long)kernel; x++, filter++)
                if (y >= 0 && y < (long)shape.height && x >= 0 && x < (long)shape.width)
                    sum += *filter * in[(c * shape.height + y) * shape.width + x];
    return sum;
}

double *plain_convolution(image_shape *shape, const double *in, size_t filters, size_t kernel, size_t padding,
                          const double *weight, const double *bias)
{
    image_shape from = *shape;
    *shape = (image_shape){filters, (from.height + 2 * padding - kernel + 1) / 2,
                           (from.width + 2 * padding - kernel + 1) / 2};
    double *out = g_new0(double, image_cells(*shape));
    for (size_t f = 0; f < filters; f++)
        for (size_t y = 0; y < 2 * shape->height; y++)
            for (size_t x = 0; x < 2 * shape->width; x++) {
                double *cell = &out[(f * shape->height + y / 2) * shape->width + x / 2];
                *cell = fmax(*cell,
                             bias[f] + filter_at(from, in, weight + f * from.channels * kernel * kernel,
                                                 kernel, (long)y - (long)padding, (long)x - (long)padding));
            }
    return out;
}

double *plain_dense(size_t inputs, const double *in, size_t outputs, const double *weight, const double *bias)
{
    double *out = g_new(double, outputs);
    for (size_t o = 0; o < outputs; o++) {
        out[o] = bias ? bias[o] : 0;
        for (size_t i = 0; i < inputs; i++)
            out[o] += weight[o * inputs + i] * in[i];
    }
    return out;
}

double plain_cross_entropy(size_t classes, const double *logits, size_t label)
{
    double sum = 0;
    for (size_t c = 0; c < classes; c++)
        sum += exp(logits[c] - logits[label]);
    return log(sum);
}

double central_difference(double (*function)(const void *context), const void *context, double *cell)
{
    /* So small that it seldom crosses a kink of ReLU or of a maximum. */
    const double step = 1e-7, was = *cell;
    *cell = was + step;
    double above = function(context);
    *cell = was - step;
    double below = function(context);
    *cell = was;
    return (above - below) / (2 * step);
}

float *normal_floats(size_t count, double scale, gradlab_random *random)
{
    float *floats = g_new(float, count);
    layer_draw_normal(floats, count, scale, random);
    return floats;
}

double *doubles_of(size_t count, const float *floats)
{
    double *doubles = g_new(double, count);
    for (size_t i = 0; i < count; i++)
        doubles[i] = floats[i];
    return doubles;
}
