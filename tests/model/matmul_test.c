/* Matrix products against the plain loop, and what forked and threaded runs need of the library. */
#include "model/matmul.h"

#include "model/kernels/kernels.h"
#include "support/plain_layers.h"
#include "support/random.h"

#include <glib.h>
#include <math.h>

/* With gaps between the rows, which must stay as they are. */
static void check_product(matmul_function *multiply, matmul_form form, size_t m, size_t n, size_t k,
                          random_stream *random)
{
    size_t gap = random_below(random, 4), c_stride = n + gap;
    size_t a_stride = (form == MATMUL_TN ? m : k) + gap, b_stride = (form == MATMUL_NT ? k : n) + gap;
    float alpha = -0.7F, beta = (float)random_below(random, 3) / 2;
    g_autofree float *a = normal_floats((form == MATMUL_TN ? k : m) * a_stride - gap, 1, random);
    g_autofree float *b = normal_floats((form == MATMUL_NT ? n : k) * b_stride - gap, 1, random);
    g_autofree float *c = normal_floats(m * c_stride, 1, random);
    g_autofree double *before = doubles_of(m * c_stride, c);
    for (size_t cell = 0; beta == 0 && cell < m * c_stride; cell++)
        c[cell] = cell % c_stride < n ? NAN : c[cell];
    multiply(form, m, n, k, alpha, a, a_stride, b, b_stride, beta, c, c_stride);
    for (size_t i = 0; i < m; i++)
        for (size_t j = 0; j < c_stride; j++) {
            double sum = 0, old = before[i * c_stride + j];
            for (size_t p = 0; j < n && p < k; p++)
                sum += (double)a[form == MATMUL_TN ? p * a_stride + i : i * a_stride + p] *
                       b[form == MATMUL_NT ? j * b_stride + p : p * b_stride + j];
            g_assert_cmpfloat_with_epsilon(c[i * c_stride + j], j < n ? alpha * sum + beta * old : old, 2e-4);
        }
}

static void every_form_is_the_plain_product(void)
{
    random_stream random = random_open(1, "test", 0, 0);
    int by_kernel = 0;
    for (int trial = 0; trial < 300; trial++) {
        size_t m = 1 + random_below(&random, 40), n = 1 + random_below(&random, 70),
               k = 1 + random_below(&random, 400);
        by_kernel += matmul_prefers_kernel(trial % 3, m, n, k);
        check_product(matmul, trial % 3, m, n, k, &random);
    }
    g_assert_cmpint(by_kernel, >, 10);
}

static void every_width_of_vector_gives_the_plain_product(void)
{
    random_stream random = random_open(2, "test", 0, 0);
    for (const kernel_set *const *set = kernel_sets; *set; set++)
        for (size_t trial = 0; (*set)->runs_here() && trial < 200; trial++)
            check_product((*set)->dot_rows, MATMUL_NT, 1 + trial % 20, 1 + random_below(&random, 13),
                          (*set)->lanes + random_below(&random, 70), &random);
}

static void small_products_are_plain_products(void)
{
    random_stream random = random_open(4, "test", 0, 0);
    for (const kernel_set *const *set = kernel_sets; *set; set++)
        for (size_t trial = 0; (*set)->runs_here() && trial < 600; trial++) {
            size_t lanes = (*set)->lanes, least_k = trial % 3 == MATMUL_NT ? lanes : 1;
            check_product((*set)->small_product, trial % 3, 1 + trial % 20,
                          lanes + random_below(&random, 8 * lanes),
                          least_k + random_below(&random, KERNEL_MOST_TRANSPOSED + 1 - least_k), &random);
        }
}

static void transposes_every_shape(void)
{
    random_stream random = random_open(5, "test", 0, 0);
    for (size_t rows = 1; rows < 36; rows++)
        for (size_t columns = 1; columns < 36; columns++) {
            g_autofree float *from = normal_floats(rows * columns, 1, &random),
                             *to = g_new0(float, rows *columns);
            matrix_transpose(rows, columns, from, to);
            for (size_t i = 0; i < rows; i++)
                for (size_t j = 0; j < columns; j++)
                    g_assert_cmpfloat(to[j * rows + i], ==, from[i * columns + j]);
        }
}

enum { SIDE = 300 };

/* Products of several shapes, from copies of the same factors that start `shift` cells into their memory. */
static void *digest_of_products(void *shift)
{
    random_stream random = random_open(3, "test", 0, 0);
    size_t cells = (size_t)SIDE * SIDE, start = GPOINTER_TO_SIZE(shift);
    g_autofree float *memory = g_new(float, start + 3 * cells);
    float *a = memory + start, *b = a + cells, *c = b + cells;
    layer_draw_normal(a, 3 * cells, 1, &random);
    const size_t sizes[] = {1, 2, 10, 77, SIDE};
    g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_MD5);
    for (int i = 0; i < 3 * 5 * 5; i++) {
        size_t m = sizes[i % 5], n = sizes[i / 5 % 5];
        matmul(i / 25, m, n, SIDE, 1, a, i / 25 == MATMUL_TN ? m : SIDE, b, i / 25 == MATMUL_NT ? SIDE : n, 0,
               c, n);
        g_checksum_update(digest, (const guchar *)c, (gssize)(m * n * sizeof *c));
    }
    return g_strdup(g_checksum_get_string(digest));
}

static int count_threads(void)
{
    g_autoptr(GDir) tasks = g_dir_open("/proc/self/task", 0, NULL);
    int count = 0;
    while (g_dir_read_name(tasks))
        count++;
    return count;
}

static void starts_no_threads_and_repeats_its_bits(void)
{
    int before = count_threads();
    g_autofree char *expected = digest_of_products(NULL);
    g_assert_cmpint(count_threads(), ==, before);
    GThread *threads[4];
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        threads[i] = g_thread_new(NULL, digest_of_products, GSIZE_TO_POINTER(1 + 3 * i));
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++) {
        g_autofree char *found = g_thread_join(threads[i]);
        g_assert_cmpstr(found, ==, expected);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/matmul/threads", starts_no_threads_and_repeats_its_bits);
    g_test_add_func("/matmul/forms", every_form_is_the_plain_product);
    g_test_add_func("/matmul/kernels", every_width_of_vector_gives_the_plain_product);
    g_test_add_func("/matmul/small", small_products_are_plain_products);
    g_test_add_func("/matmul/transpose", transposes_every_shape);
    return g_test_run();
}
