/* The inner loops for the shapes on which the matrix library is slow; `experiments/run.sh benchmarks
 * products` shows which those are. Their tiles must fit the registers, so each width of vector has its own
 * set, all compiled from template.h. */
#pragma once

#include "model/matmul.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A convolution of one image, followed by ReLU and the maximum of each 2 x 2 window. A window's four
 * positions are numbered 2 * row + column, and a tap is one cell of a filter. Either the filters or the
 * windows lie along the vectors, and the count of those is a multiple of the lanes. */
typedef struct {
    const float *image;
    size_t windows, filters, taps;
    /* Tap t of position p of window w is image[offsets[4 * t + p] + corners[w]]. Along filters a tap's four
     * offsets differ as those of the first tap do, and along windows corners[w] is w and is not read. */
    const uint32_t *offsets, *corners;
    const float *weights; /* [1 + taps, filters]: the biases come first */
    float *maxima;        /* [windows, filters] along filters, and [filters, windows] along windows */
    int32_t *winners;     /* likewise: a position, or NO_WINNER */
} pooled_convolution;

/* ReLU left nothing of the window. */
enum { NO_WINNER = 4 };

/* A sparse matrix times a dense one, whose rows and those of the result may overlap and have gaps, as the
 * patches of an image do. */
typedef struct {
    uint32_t from; /* the first cell of the dense factor's row */
    float factor;
} sparse_term;

typedef struct {
    uint32_t to;    /* the first cell of the result's row */
    uint32_t count; /* of its terms, which follow those of the row before */
} sparse_row;

typedef struct {
    const sparse_term *terms;
    const sparse_row *rows;
    size_t count;   /* of rows */
    size_t vectors; /* in a row */
    const float *from;
    float *to;
    const uint32_t *from_offsets, *to_offsets; /* [vectors]: from the first cell of a row */
} sparse_product;

enum { KERNEL_FEWEST_LANES = 4, KERNEL_MOST_TRANSPOSED = 128 };

typedef struct {
    size_t lanes; /* floats per vector */
    bool (*runs_here)(void);

    /* For MATMUL_NT alone, as dot products of rows, so that neither factor is copied. k is at least the
     * lanes. */
    matmul_function *dot_rows;
    /* For factors that fit the nearest cache, such as those of attention. n is at least the lanes. With
     * MATMUL_NT so is k, which is also at most KERNEL_MOST_TRANSPOSED. */
    matmul_function *small_product;
    /* from [lanes, length] to [length, lanes]. The length is at least the lanes. */
    void (*transpose_band)(size_t length, const float *from, size_t from_stride, float *to, size_t to_stride);
    void (*convolve_along_filters)(const pooled_convolution *work);
    void (*convolve_along_windows)(const pooled_convolution *work);
    void (*add_sparse_product)(const sparse_product *work);
} kernel_set;

/* The widest first; ends with NULL. The last runs on any CPU. */
extern const kernel_set *const kernel_sets[];

/* The widest that runs here. */
const kernel_set *kernels_for_cpu(void);
/* The same among those with at most that many lanes, which are KERNEL_FEWEST_LANES or more. */
const kernel_set *kernels_within(size_t lanes);
