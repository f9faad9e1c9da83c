#include "model/matmul.h"

#include "model/kernels/kernels.h"

#include <dnnl.h>
#include <glib.h>
#include <gsl/gsl_cblas.h>

/* Of the OpenMP runtime under oneDNN. Not every compiler has its header. */
int omp_get_max_threads(void);
void omp_set_num_threads(int count);

void matmul_by_library(matmul_form form, size_t m, size_t n, size_t k, float alpha, const float *a,
                       size_t a_stride, const float *b, size_t b_stride, float beta, float *c,
                       size_t c_stride)
{
    /* OpenMP's threads would not survive a fork, and their number would change the bits. The setting belongs
     * to the calling thread, and a user's program gets its own back. */
    int threads = omp_get_max_threads();
    omp_set_num_threads(1);
    dnnl_status_t status =
        dnnl_sgemm(form == MATMUL_TN ? 'T' : 'N', form == MATMUL_NT ? 'T' : 'N', (dnnl_dim_t)m, (dnnl_dim_t)n,
                   (dnnl_dim_t)k, alpha, a, (dnnl_dim_t)a_stride, b, (dnnl_dim_t)b_stride, beta, c,
                   (dnnl_dim_t)c_stride);
    omp_set_num_threads(threads);
    if (status != dnnl_success)
        g_error("oneDNN failed with status %d on a product of %zu x %zu x %zu", status, m, n, k);
}

void matmul_of_kind(gradlab_row_kind kind, matmul_form form, size_t m, size_t n, size_t k, double alpha,
                    const void *a, const void *b, double beta, void *c)
{
    size_t a_stride = form == MATMUL_TN ? m : k, b_stride = form == MATMUL_NT ? k : n;
    if (kind == GRADLAB_FLOATS)
        matmul(form, m, n, k, (float)alpha, a, a_stride, b, b_stride, (float)beta, c, n);
    else
        cblas_dgemm(CblasRowMajor, form == MATMUL_TN ? CblasTrans : CblasNoTrans,
                    form == MATMUL_NT ? CblasTrans : CblasNoTrans, (int)m, (int)n, (int)k, alpha, a,
                    (int)a_stride, b, (int)b_stride, beta, c, (int)n);
}

/* The library transposes a factor into a buffer first, which a thin product does not repay. */
static bool is_thin(matmul_form form, size_t m, size_t n, size_t k)
{
    if (form != MATMUL_NT || k < 128)
        return false;
    /* Up to 8 rows it has a path of its own that does not. */
    size_t most_rows = n <= 32 ? 128 : k >= 256 ? 20 : 12;
    return n <= 16 || (m > 8 && m <= most_rows);
}

/* The longest vectors that a small product can use. */
static size_t usable_lanes(matmul_form form, size_t n, size_t k)
{
    return form == MATMUL_NT ? MIN(n, k) : n;
}

/* The library spends as long on a call as on the arithmetic of a product of 32 x 32 x 32. With short vectors
 * the kernel loses that lead sooner. */
static bool is_small(matmul_form form, size_t m, size_t n, size_t k)
{
    size_t lanes = usable_lanes(form, n, k);
    if (lanes < KERNEL_FEWEST_LANES || n > 128 ||
        (form == MATMUL_NT && (m < 8 || k > KERNEL_MOST_TRANSPOSED)))
        return false;
    return m * n * k <= (lanes >= 16 ? 1 << 18 : 1 << 15);
}

bool matmul_prefers_kernel(matmul_form form, size_t m, size_t n, size_t k)
{
    return is_thin(form, m, n, k) || is_small(form, m, n, k);
}

void matmul(matmul_form form, size_t m, size_t n, size_t k, float alpha, const float *a, size_t a_stride,
            const float *b, size_t b_stride, float beta, float *c, size_t c_stride)
{
    if (is_thin(form, m, n, k))
        kernels_for_cpu()->dot_rows(form, m, n, k, alpha, a, a_stride, b, b_stride, beta, c, c_stride);
    else if (is_small(form, m, n, k))
        kernels_within(usable_lanes(form, n, k))
            ->small_product(form, m, n, k, alpha, a, a_stride, b, b_stride, beta, c, c_stride);
    else
        matmul_by_library(form, m, n, k, alpha, a, a_stride, b, b_stride, beta, c, c_stride);
}

void matrix_transpose(size_t rows, size_t columns, const float *from, float *to)
{
    if (MIN(rows, columns) < KERNEL_FEWEST_LANES) {
        for (size_t cell = 0; cell < rows * columns; cell++)
            to[cell % columns * rows + cell / columns] = from[cell];
        return;
    }
    const kernel_set *kernels = kernels_within(MIN(rows, columns));
    for (size_t row = 0; row < rows; row += kernels->lanes) {
        size_t first = MIN(row, rows - kernels->lanes);
        kernels->transpose_band(columns, from + first * columns, columns, to + first, rows);
    }
}
