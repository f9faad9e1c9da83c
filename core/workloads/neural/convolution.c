/* Tensors have PyTorch's order, with channels first. The kernels take one image at a time, padded and laid
 * out in one of two ways.
 *
 * With channels last, each row of a patch is one run of kernel * channels cells. The backward pass uses this,
 * and so does the forward pass when the filters lie along the vectors.
 *
 * Few filters would leave most lanes empty, and then the windows lie along the vectors. For that each channel
 * is split into four planes, by whether a pixel's row and column are even or odd, so that the same tap of
 * neighbouring windows is in neighbouring cells. The cells between two rows of windows are computed and
 * dropped. */
#include "workloads/neural/convolution.h"

#include "support/simd.h"

#include <glib.h>
#include <string.h>

/* So that the kernels can address an image's cells with 32 bits. */
enum { MOST_IMAGE_CELLS = 1 << 28 };

bool convolution_add(convolution_layer *self, gradlab_model *model, const char *name, convolution_shape shape)
{
    size_t height = shape.in.height + 2 * shape.padding, width = shape.in.width + 2 * shape.padding;
    if (MIN(height, width) <= shape.kernel) {
        gradlab_refuse_model(
            model,
            "the images are too small: %s gets %zux%zu pixels, and its %zux%zu kernel and "
            "pooling need at least %zux%zu; give a smaller --kernel, fewer layers in --channels "
            "or --padding every",
            name, shape.in.height, shape.in.width, shape.kernel, shape.kernel,
            shape.kernel + 1 - 2 * shape.padding, shape.kernel + 1 - 2 * shape.padding);
        return false;
    }
    double cells = (double)height * (double)width * (double)MAX(shape.in.channels, shape.filters);
    if (cells > MOST_IMAGE_CELLS) {
        gradlab_refuse_model(model, "%s would have %.0f values per image, and the limit is %d", name, cells,
                             MOST_IMAGE_CELLS);
        return false;
    }
    height -= shape.kernel - 1;
    width -= shape.kernel - 1;
    *self = (convolution_layer){shape.in,
                                {shape.filters, height / 2, width / 2},
                                shape.kernel,
                                shape.padding,
                                .kernels = kernels_for_cpu()};

    /* The flops are those of the whole convolution, as the simulated machines' own libraries would do it. */
    double cells_out = (double)(shape.filters * height * width);
    double product_flops = 2 * cells_out * (double)(shape.in.channels * shape.kernel * shape.kernel);
    g_autofree char *weight = g_strconcat(name, ".weight", NULL), *bias = g_strconcat(name, ".bias", NULL);
    self->weight = gradlab_add_tensor(
        model,
        (gradlab_tensor){.name = weight,
                         .axes = 4,
                         .shape = {shape.filters, shape.in.channels, shape.kernel, shape.kernel},
                         .hidden = true},
        (shape.first ? 1 : 2) * product_flops);
    self->bias = gradlab_add_tensor(
        model, (gradlab_tensor){.name = bias, .axes = 1, .shape = {shape.filters}}, cells_out);
    model->forward_flops += product_flops + cells_out;
    return true;
}

void convolution_initialize(const convolution_layer *self, float *parameters, gradlab_random *random)
{
    size_t taps = self->in.channels * self->kernel * self->kernel;
    layer_draw_uniform(parameters + self->weight, self->out.channels * taps, taps, random);
    layer_draw_uniform(parameters + self->bias, self->out.channels, taps, random);
}

/* The sizes that follow from a layer, and its arrays in the scratch. */
typedef struct {
    size_t right, down;  /* with channels last, the cells from a pixel to its neighbours */
    size_t pitch, plane; /* in planes, the cells of a row and of a plane */
    size_t image_cells;  /* in either layout, with room for a vector that starts at the last cell */
    size_t windows;
    size_t taps;
    float *image;
    uint32_t *corners; /* [windows]: with channels last, where each window's first patch starts */

    /* Of the forward pass; see pooled_convolution. */
    bool along_windows;
    size_t whole_windows, whole_filters; /* with what is computed and dropped */
    uint32_t *offsets;
    float *weights, *maxima;
    int32_t *winners;

    /* Of the backward pass. */
    size_t run;     /* a row of a patch, rounded up to whole vectors */
    size_t vectors; /* of a patch whose rows are such runs */
    float *d_image;
    float *patches, *d_patches;    /* [out.channels, kernel, run]: the weights and their gradient */
    float *d_bias;                 /* [out.channels] */
    uint32_t *in_image, *in_patch; /* [vectors]: where each vector of a patch starts */
    sparse_term *terms;
    sparse_row *rows;
} workspace;

static size_t round_up(size_t count, size_t unit)
{
    return (count + unit - 1) / unit * unit;
}

static workspace lay_out(const convolution_layer *self, arena *space)
{
    size_t lanes = self->kernels->lanes, channels = self->in.channels, filters = self->out.channels;
    size_t height = self->in.height + 2 * self->padding, width = self->in.width + 2 * self->padding;
    workspace w = {.right = channels,
                   .down = width * channels,
                   .pitch = (width + 1) / 2,
                   .plane = (width + 1) / 2 * ((height + 1) / 2),
                   .windows = self->out.height * self->out.width,
                   .taps = channels * self->kernel * self->kernel,
                   .run = round_up(self->kernel * channels, lanes)};
    w.image_cells = 4 * channels * w.plane + lanes;
    w.image = ARENA_TAKE(space, float, w.image_cells);
    w.corners = ARENA_TAKE(space, uint32_t, w.windows);

    /* Results along filters must be transposed, which costs about as much as 12 more taps. */
    size_t span = round_up((self->out.height - 1) * w.pitch + self->out.width, lanes);
    w.along_windows = span * filters * w.taps < w.windows * round_up(filters, lanes) * (w.taps + 12);
    w.whole_windows = w.along_windows ? span : w.windows;
    w.whole_filters = w.along_windows ? filters : round_up(filters, lanes);
    w.offsets = ARENA_TAKE(space, uint32_t, 4 * w.taps);
    w.weights = ARENA_TAKE(space, float, (1 + w.taps) * w.whole_filters);
    w.maxima = ARENA_TAKE(space, float, w.whole_windows *w.whole_filters);
    w.winners = ARENA_TAKE(space, int32_t, w.whole_windows * w.whole_filters);

    w.vectors = self->kernel * w.run / lanes;
    w.d_image = ARENA_TAKE(space, float, w.image_cells);
    w.patches = ARENA_TAKE(space, float, filters * self->kernel * w.run);
    w.d_patches = ARENA_TAKE(space, float, filters * self->kernel * w.run);
    w.d_bias = ARENA_TAKE(space, float, filters);
    w.in_image = ARENA_TAKE(space, uint32_t, w.vectors);
    w.in_patch = ARENA_TAKE(space, uint32_t, w.vectors);
    w.terms = ARENA_TAKE(space, sparse_term, filters * w.windows);
    w.rows = ARENA_TAKE(space, sparse_row, MAX(filters, NO_WINNER * w.windows));
    return w;
}

size_t convolution_scratch_bytes(const convolution_layer *self)
{
    arena space = {0};
    lay_out(self, &space);
    return space.end * sizeof(float);
}

static workspace open_workspace(const convolution_layer *self, void *scratch)
{
    workspace w = lay_out(self, &(arena){scratch});
    memset(w.image, 0, w.image_cells * sizeof(float));
    for (size_t y = 0; y < self->out.height; y++)
        for (size_t x = 0; x < self->out.width; x++)
            w.corners[y * self->out.width + x] = 2 * (y * w.down + x * w.right);
    return w;
}

/* From [channels, height, width] to [height, width, channels], whose rows are `down` cells apart. */
static void put_channels_last(image_shape shape, const float *from, float *to, size_t down)
{
    for (size_t c = 0; c < shape.channels; c++)
        for (size_t y = 0; y < shape.height; y++, from += shape.width)
            if (shape.channels == 1)
                memcpy(to + y * down, from, shape.width * sizeof(float));
            else
                for (size_t x = 0; x < shape.width; x++)
                    to[y * down + x * shape.channels + c] = from[x];
}

static void put_channels_first(image_shape shape, const float *from, size_t down, float *to)
{
    for (size_t c = 0; c < shape.channels; c++)
        for (size_t y = 0; y < shape.height; y++)
            for (size_t x = 0; x < shape.width; x++)
                *to++ = from[y * down + x * shape.channels + c];
}

static float *inside_padding(const convolution_layer *self, const workspace *w, float *image)
{
    return image + self->padding * (w->down + w->right);
}

/* Where the forward pass finds a pixel of the padded image. */
static size_t cell_of(const workspace *w, size_t channel, size_t y, size_t x)
{
    if (!w->along_windows)
        return y * w->down + x * w->right + channel;
    return (4 * channel + 2 * (y % 2) + x % 2) * w->plane + y / 2 * w->pitch + x / 2;
}

static void put_in_planes(const convolution_layer *self, const workspace *w, const float *from)
{
    size_t width = self->in.width, padding = self->padding;
    for (size_t c = 0; c < self->in.channels; c++)
        for (size_t y = 0; y < self->in.height; y++, from += width) {
            float *even = w->image + cell_of(w, c, padding + y, padding);
            float *odd = w->image + cell_of(w, c, padding + y, padding + 1);
#pragma omp simd
            for (size_t x = 0; x < width / 2; x++) {
                even[x] = from[2 * x];
                odd[x] = from[2 * x + 1];
            }
            if (width % 2)
                even[width / 2] = from[width - 1];
        }
}

/* The cells of the kernel's results are `strides` apart from one channel, row and column to the next. */
KERNEL_PART void copy_results(image_shape shape, image_shape strides, const workspace *w, float *restrict out,
                              uint8_t *restrict winners)
{
    const float *maxima = w->maxima;
    const int32_t *found = w->winners;
    for (size_t c = 0; c < shape.channels; c++)
        for (size_t y = 0; y < shape.height; y++, out += shape.width, winners += shape.width) {
            size_t first = c * strides.channels + y * strides.height;
#pragma omp simd
            for (size_t x = 0; x < shape.width; x++) {
                out[x] = maxima[first + x * strides.width];
                winners[x] = found[first + x * strides.width];
            }
        }
}

void convolution_forward(const convolution_layer *self, const float *parameters, size_t rows, const float *in,
                         float *out, uint8_t *winners, void *scratch)
{
    const workspace w = open_workspace(self, scratch);
    size_t filters = self->out.channels, kernel = self->kernel, cells_out = image_cells(self->out);
    memset(w.weights, 0, (1 + w.taps) * w.whole_filters * sizeof(float));
    memcpy(w.weights, parameters + self->bias, filters * sizeof(float));
    for (size_t tap = 0; tap < w.taps; tap++) {
        for (size_t p = 0; p < 4; p++)
            w.offsets[4 * tap + p] =
                cell_of(&w, tap / kernel / kernel, tap / kernel % kernel + p / 2, tap % kernel + p % 2);
        for (size_t f = 0; f < filters; f++)
            w.weights[(1 + tap) * w.whole_filters + f] = parameters[self->weight + f * w.taps + tap];
    }
    pooled_convolution work = {w.image,   w.whole_windows, w.whole_filters, w.taps,   w.offsets,
                               w.corners, w.weights,       w.maxima,        w.winners};
    for (size_t row = 0; row < rows;
         row++, in += image_cells(self->in), out += cells_out, winners += cells_out)
        if (w.along_windows) {
            put_in_planes(self, &w, in);
            self->kernels->convolve_along_windows(&work);
            copy_results(self->out, (image_shape){w.whole_windows, w.pitch, 1}, &w, out, winners);
        } else {
            put_channels_last(self->in, in, inside_padding(self, &w, w.image), w.down);
            self->kernels->convolve_along_filters(&work);
            copy_results((image_shape){filters, 1, w.windows}, (image_shape){1, 0, w.whole_filters}, &w, out,
                         winners);
        }
}

/* A filter's gradient gains the patch under each of its winners, times that winner's slope. */
static void add_to_filters(const convolution_layer *self, const workspace *w, const uint8_t *winners,
                           const float *d_out)
{
    const uint32_t shifts[NO_WINNER + 1] = {0, w->right, w->down, w->down + w->right};
    sparse_term *next = w->terms;
    for (size_t f = 0; f < self->out.channels; f++, winners += w->windows, d_out += w->windows) {
        const sparse_term *first = next;
        for (size_t window = 0; window < w->windows; window++) {
            size_t winner = winners[window];
            *next = (sparse_term){w->corners[window] + shifts[winner], d_out[window]};
            next += winner != NO_WINNER; /* a branch could not be predicted */
        }
        float sum = 0;
#pragma omp simd reduction(+ : sum)
        for (const sparse_term *term = first; term < next; term++)
            sum += term->factor;
        w->d_bias[f] += sum;
        w->rows[f] = (sparse_row){f * self->kernel * w->run, next - first};
    }
    self->kernels->add_sparse_product(&(sparse_product){w->terms, w->rows, self->out.channels, w->vectors,
                                                        w->image, w->d_patches, w->in_image, w->in_patch});
}

/* The patch at each position gains the weights of the filters that won there, times their slopes. */
static void add_to_image(const convolution_layer *self, const workspace *w, const uint8_t *winners,
                         const float *d_out)
{
    size_t filters = self->out.channels, rows = 0, terms = 0;
    for (size_t window = 0; window < w->windows; window++) {
        /* A counting sort of the filters by position. Those without one come last, and are written over. */
        uint32_t counts[NO_WINNER + 1] = {0}, next[NO_WINNER + 1] = {terms};
        for (size_t f = 0; f < filters; f++)
            counts[winners[f * w->windows + window]]++;
        for (size_t p = 0; p < NO_WINNER; p++) {
            next[p + 1] = next[p] + counts[p];
            w->rows[rows] = (sparse_row){w->corners[window] + p / 2 * w->down + p % 2 * w->right, counts[p]};
            rows += counts[p] > 0;
        }
        terms = next[NO_WINNER];
        for (size_t f = 0; f < filters; f++) {
            size_t cell = f * w->windows + window;
            w->terms[next[winners[cell]]++] = (sparse_term){f * self->kernel * w->run, d_out[cell]};
        }
    }
    self->kernels->add_sparse_product(&(sparse_product){w->terms, w->rows, rows, w->vectors, w->patches,
                                                        w->d_image, w->in_patch, w->in_image});
}

void convolution_backward(const convolution_layer *self, const float *parameters, size_t rows,
                          const float *in, const uint8_t *winners, const float *d_out, float *d_in,
                          gradient_sink sink, void *scratch)
{
    const workspace w = open_workspace(self, scratch);
    size_t filters = self->out.channels, patch_cells = self->kernel * w.run;
    size_t cells_in = image_cells(self->in), cells_out = image_cells(self->out);
    image_shape filter = {self->in.channels, self->kernel, self->kernel};
    for (size_t v = 0; v < w.vectors; v++) {
        w.in_patch[v] = v * self->kernels->lanes;
        w.in_image[v] = w.in_patch[v] / w.run * w.down + w.in_patch[v] % w.run;
    }
    memset(w.patches, 0, filters * patch_cells * sizeof(float));
    memset(w.d_patches, 0, filters * patch_cells * sizeof(float));
    memset(w.d_bias, 0, filters * sizeof(float));
    for (size_t f = 0; d_in && f < filters; f++)
        put_channels_last(filter, parameters + self->weight + f * w.taps, w.patches + f * patch_cells, w.run);

    for (size_t row = 0; row < rows; row++, winners += cells_out, d_out += cells_out) {
        put_channels_last(self->in, in + row * cells_in, inside_padding(self, &w, w.image), w.down);
        add_to_filters(self, &w, winners, d_out);
        if (d_in) {
            memset(w.d_image, 0, w.image_cells * sizeof(float));
            add_to_image(self, &w, winners, d_out);
            put_channels_first(self->in, inside_padding(self, &w, w.d_image), w.down, d_in + row * cells_in);
        }
    }

    for (size_t f = 0; f < filters; f++) {
        float *d_filter = w.weights; /* which only the forward pass needs */
        put_channels_first(filter, w.d_patches + f * patch_cells, w.run, d_filter);
        sink_add(sink, self->weight + f * w.taps, w.taps, d_filter);
    }
    sink_add(sink, self->bias, filters, w.d_bias);
}
