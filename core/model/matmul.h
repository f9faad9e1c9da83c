/* Products of float matrices, which are stored row after row. They run on the calling thread alone, and the
 * same arguments give the same bits on every thread. */
#pragma once

#include "gradlab/tables.h"

#include <stdbool.h>
#include <stddef.h>

/* Which factor is transposed (T) and which is not (N). C is always [m, n]. */
typedef enum {
    MATMUL_NN, /* A [m, k] times B [k, n] */
    MATMUL_NT, /* A [m, k] times the transpose of B [n, k] */
    MATMUL_TN, /* the transpose of A [k, m] times B [k, n] */
} matmul_form;

/* C = alpha op(A) op(B) + beta C. A stride, or leading dimension, is the number of cells from one stored row
 * to the next. m, n and k are at least 1. C overlaps neither factor, and is not read if beta is 0. */
typedef void matmul_function(matmul_form form, size_t m, size_t n, size_t k, float alpha, const float *a,
                             size_t a_stride, const float *b, size_t b_stride, float beta, float *c,
                             size_t c_stride);

matmul_function matmul;

/* The same in either precision, for matrices whose rows have no gaps between them. */
void matmul_of_kind(gradlab_row_kind kind, matmul_form form, size_t m, size_t n, size_t k, double alpha,
                    const void *a, const void *b, double beta, void *c);

/* from [rows, columns] to [columns, rows]; the two do not overlap. */
void matrix_transpose(size_t rows, size_t columns, const float *from, float *to);

/* For benchmarks and tests: `matmul` is oneDNN's product, except on shapes for which that takes at least a
 * quarter longer than a kernel of our own. */
matmul_function matmul_by_library;
bool matmul_prefers_kernel(matmul_form form, size_t m, size_t n, size_t k);
