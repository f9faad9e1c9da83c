/* Times oneDNN's matrix products beside gradlab's kernels, in CPU time on one core. A kernel has its place
 * only where the library takes at least 1.25 times as long. */
#include "model/matmul.h"
#include "model/tensors.h"
#include "support/simd.h"
#include "workloads/neural/convolution.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

enum { CELLS = 1 << 22, IMAGES = 16 };

typedef struct {
    float *a, *b, *c, *d, *e; /* [CELLS] each */
    matmul_form form;
    size_t m, n, k;
    convolution_layer layer;
    bool first;
    uint8_t *winners;
    void *scratch;
} work;

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Ends a row with the best rate of each. They take turns, so that both meet the same noise. */
static void race(const work *self, double flops, void (*library)(const work *), void (*kernel)(const work *),
                 bool used)
{
    double least[] = {INFINITY, INFINITY};
    int calls = 1 + (int)(2e7 / flops);
    for (int turn = 0; turn < 60; turn++) {
        double start = cpu_seconds();
        for (int call = 0; call < calls; call++)
            (turn % 2 ? kernel : library)(self);
        least[turn % 2] = fmin(least[turn % 2], (cpu_seconds() - start) / calls);
    }
    printf(" %.0f | %.0f | %.2f | %s |\n", 1e-9 * flops / least[0], 1e-9 * flops / least[1],
           least[0] / least[1], used ? "kernel" : "oneDNN");
}

static void multiply(const work *w, matmul_function *by)
{
    by(w->form, w->m, w->n, w->k, 1, w->a, w->form == MATMUL_TN ? w->m : w->k, w->b,
       w->form == MATMUL_NT ? w->k : w->n, 0, w->c, w->n);
}

static void product_by_library(const work *w)
{
    multiply(w, matmul_by_library);
}

static void dense_by_kernel(const work *w)
{
    multiply(w, kernels_for_cpu()->dot_rows);
}

static void small_by_kernel(const work *w)
{
    multiply(w, kernels_for_cpu()->small_product);
}

static void race_small(work *self, const char *label, matmul_form form, size_t m, size_t n, size_t k)
{
    self->form = form, self->m = m, self->n = n, self->k = k;
    printf("| attention, %s, %zu x %zu x %zu |", label, m, n, k);
    race(self, 2 * (double)(m * n * k), product_by_library, small_by_kernel,
         matmul_prefers_kernel(form, m, n, k));
}

/* Copies a padded image's patches into a matrix [taps, positions], or adds such a matrix back to an image. */
KERNEL static void move_patches(const convolution_layer *layer, float *image, float *patches, bool back)
{
    size_t kernel = layer->kernel, side = 2 * layer->out.width, pitch = layer->in.width + 2 * layer->padding;
    for (size_t c = 0; c < layer->in.channels; c++)
        for (size_t top = 0; top < kernel; top++)
            for (size_t left = 0; left < kernel; left++)
                for (size_t y = 0; y < side; y++, patches += side) {
                    float *pixels = image + (c * pitch + top + y) * pitch + left;
                    if (back) {
#pragma omp simd
                        for (size_t x = 0; x < side; x++)
                            pixels[x] += patches[x];
                    } else {
                        memcpy(patches, pixels, side * sizeof *pixels);
                    }
                }
}

/* ReLU and pooling of `rows` rows of that even length, and their gradient in place. */
KERNEL static void pool_and_unpool(size_t rows, size_t side, float *cells, float *maxima)
{
    for (float *upper = cells; upper < cells + rows * side; upper += 2 * side, maxima += side / 2) {
        float *lower = upper + side;
#pragma omp simd
        for (size_t x = 0; x < side / 2; x++) {
            float a = upper[2 * x], b = upper[2 * x + 1], c = lower[2 * x], d = lower[2 * x + 1];
            float above = MAX(a, b), below = MAX(c, d), both = MAX(above, below), best = MAX(both, 0);
            maxima[x] = best;
            upper[2 * x] = a == best ? best : 0;
            upper[2 * x + 1] = b == best ? best : 0;
            lower[2 * x] = c == best ? best : 0;
            lower[2 * x + 1] = d == best ? best : 0;
        }
    }
}

/* The usual method, for m positions, n filters and k taps. */
static void convolution_by_library(const work *w)
{
    for (int image = 0; image < IMAGES; image++) {
        move_patches(&w->layer, w->b, w->e, false);
        matmul_by_library(MATMUL_NN, w->n, w->m, w->k, 1, w->a, w->k, w->e, w->m, 0, w->c, w->m);
        pool_and_unpool(2 * w->n * w->layer.out.height, 2 * w->layer.out.width, w->c, w->d);
        matmul_by_library(MATMUL_NT, w->n, w->k, w->m, 1, w->c, w->m, w->e, w->m, 0, w->d, w->k);
        if (!w->first) {
            matmul_by_library(MATMUL_TN, w->k, w->m, w->n, 1, w->a, w->k, w->c, w->m, 0, w->e, w->m);
            move_patches(&w->layer, w->d, w->e, true);
        }
    }
}

static void convolution_by_kernel(const work *w)
{
    convolution_forward(&w->layer, w->a, IMAGES, w->b, w->c, w->winners, w->scratch);
    convolution_backward(&w->layer, w->a, IMAGES, w->b, w->winners, w->c, w->first ? NULL : w->e,
                         (gradient_sink){w->d, 1, 0}, w->scratch);
}

static void race_convolution(work *self, convolution_shape shape)
{
    g_autoptr(tensor_list) tensors = tensor_list_new(GRADLAB_FLOATS);
    convolution_add(&self->layer, &tensors->model, "conv", shape);
    self->m = 4 * self->layer.out.height * self->layer.out.width;
    self->n = shape.filters;
    self->k = shape.in.channels * shape.kernel * shape.kernel;
    self->first = shape.first;
    printf("| convolution and pooling, %zux%zu pixels, %zu to %zu channels, both passes |", shape.in.height,
           shape.in.width, shape.in.channels, shape.filters);
    race(self, (shape.first ? 4. : 6.) * IMAGES * (double)(self->m * self->n * self->k),
         convolution_by_library, convolution_by_kernel, true);
}

int main(void)
{
    float *cells = g_aligned_alloc(CELLS, 7 * sizeof(float), CACHE_LINE_BYTES);
    size_t part = CELLS;
    layer_draw_uniform(cells, 2 * part, 100, &(gradlab_random){1});
    work self = {cells,
                 cells + part,
                 cells + 2 * part,
                 cells + 3 * part,
                 cells + 4 * part,
                 .winners = (uint8_t *)(cells + 5 * part),
                 .scratch = cells + 6 * part};
    puts("\n| Product | oneDNN, Gflop/s | Kernel, Gflop/s | Ratio | Used |\n|---|--:|--:|--:|---|");
    const size_t layers[][2] = {{784, 200}, {523, 333}, {200, 200}, {200, 10}},
                 batches[] = {1, 4, 7, 10, 16, 50, 256};
    for (size_t i = 0; i < G_N_ELEMENTS(layers); i++)
        for (size_t j = 0; j < G_N_ELEMENTS(batches); j++) {
            self.form = MATMUL_NT, self.m = batches[j], self.k = layers[i][0], self.n = layers[i][1];
            printf("| dense, %zu to %zu, batch %zu, forward |", self.k, self.n, self.m);
            race(&self, 2 * (double)(self.m * self.n * self.k), product_by_library, dense_by_kernel,
                 matmul_prefers_kernel(MATMUL_NT, self.m, self.n, self.k));
        }
    for (size_t keys = 32; keys <= 512; keys *= 4) {
        race_small(&self, "scores", MATMUL_NT, keys, 32, 32);
        race_small(&self, "output", MATMUL_TN, 32, 32, keys);
        race_small(&self, "gradient of the values", MATMUL_NN, keys, 32, 32);
    }
    const convolution_shape convolutions[] = {{{1, 28, 28}, 6, 5, 2, true},
                                              {{6, 14, 14}, 16, 5},
                                              {{1, 28, 28}, 32, 5, 2, true},
                                              {{32, 14, 14}, 64, 5}};
    for (size_t i = 0; i < G_N_ELEMENTS(convolutions); i++)
        race_convolution(&self, convolutions[i]);
    g_aligned_free(cells);
    return 0;
}
