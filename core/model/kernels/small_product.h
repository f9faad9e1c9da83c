/* A part of template.h: the product of small matrices. C is cut into panels of a few vectors' width. A tile
 * of a panel sums cells of A, each spread over a vector, times rows of B. */

/* Lanes of two vectors in turn, from `first` on. */
#define ZIP2(first) (first), (first) + LANES, (first) + 1, (first) + 1 + LANES
#if LANES == 16
#define ZIP(first) ZIP2(first), ZIP2((first) + 2), ZIP2((first) + 4), ZIP2((first) + 6)
#elif LANES == 8
#define ZIP(first) ZIP2(first), ZIP2((first) + 2)
#else
#define ZIP(first) ZIP2(first)
#endif

/* A square of LANES x LANES. Each perfect shuffle rotates the bits of a cell's index by one place. */
TILE void transpose_square(const float *from, size_t from_stride, float *to, size_t to_stride)
{
    vector rows[LANES], shuffled[LANES];
    UNROLLED_FOR (i, LANES)
        rows[i] = VECTOR_AT(from + i * from_stride);
    UNROLLED_FOR (round, __builtin_ctz(LANES)) {
        UNROLLED_FOR (i, LANES / 2) {
            shuffled[2 * i] = __builtin_shufflevector(rows[i], rows[i + LANES / 2], ZIP(0));
            shuffled[2 * i + 1] = __builtin_shufflevector(rows[i], rows[i + LANES / 2], ZIP(LANES / 2));
        }
        UNROLLED_FOR (i, LANES)
            rows[i] = shuffled[i];
    }
    UNROLLED_FOR (i, LANES)
        VECTOR_AT(to + i * to_stride) = rows[i];
}

/* The last square may overlap the one before. */
TARGET static void transpose_band(size_t length, const float *from, size_t from_stride, float *to,
                                  size_t to_stride)
{
    for (size_t at = 0; at < length; at += LANES) {
        size_t first = MIN(at, length - LANES);
        transpose_square(from + first, from_stride, to + first * to_stride, to_stride);
    }
}

enum { PANEL_VECTORS = REGISTERS == 32 ? 4 : 3, PANEL_SUMS = REGISTERS * 3 / 4, PANEL_ROWS = 8 };

/* A few vectors' worth of the columns of a product. Where the columns do not fill them, the last vector
 * overlaps the one before: it starts `b_last` cells into a row of B, and `c_last` into a row of C. */
typedef struct {
    size_t m, k;
    float alpha, beta;
    const float *a, *b;
    float *c;
    size_t a_down, a_right, b_stride, c_stride, b_last, c_last;
} panel;

TILE void panel_tile(size_t rows, size_t vectors, const panel *work, size_t row)
{
    const float *a = work->a + row * work->a_down, *b = work->b;
    vector sums[PANEL_ROWS][PANEL_VECTORS];
    UNROLLED_FOR (i, rows) {
        UNROLLED_FOR (v, vectors)
            sums[i][v] = (vector){0};
    }
    for (size_t left = work->k; left; left--, a += work->a_right, b += work->b_stride) {
        UNROLLED_FOR (i, rows) {
            UNROLLED_FOR (v, vectors)
                sums[i][v] +=
                    a[i * work->a_down] * VECTOR_AT(b + (v + 1 < vectors ? v * LANES : work->b_last));
        }
    }
    float *c = work->c + row * work->c_stride, alpha = work->alpha, beta = work->beta;
    size_t c_stride = work->c_stride, c_last = work->c_last;
    UNROLLED_FOR (i, rows) {
        /* All of a row is read before any is written, because of the overlap. */
        UNROLLED_FOR (v, vectors) {
            sums[i][v] *= alpha;
            if (beta != 0)
                sums[i][v] += beta * VECTOR_AT(c + i * c_stride + (v + 1 < vectors ? v * LANES : c_last));
        }
        UNROLLED_FOR (v, vectors)
            VECTOR_AT(c + i * c_stride + (v + 1 < vectors ? v * LANES : c_last)) = sums[i][v];
    }
}

TILE void multiply_panel(size_t vectors, const panel *work)
{
    size_t most = MIN(PANEL_SUMS / vectors, PANEL_ROWS);
    for (size_t row = 0, rows; row < work->m; row += rows) {
        rows = even_tile(work->m - row, most);
        CALL_TILE(panel_tile, rows, most, vectors, work, row);
    }
}

TARGET static void small_product(matmul_form form, size_t m, size_t n, size_t k, float alpha, const float *a,
                                 size_t a_stride, const float *b, size_t b_stride, float beta, float *c,
                                 size_t c_stride)
{
    _Alignas(CACHE_LINE_BYTES) float transposed[KERNEL_MOST_TRANSPOSED * PANEL_VECTORS * LANES];
    for (size_t column = 0, vectors; column < n; column += vectors * LANES) {
        vectors = even_tile((n - column + LANES - 1) / LANES, PANEL_VECTORS);
        size_t last = MIN(vectors * LANES, n - column) - LANES;
        panel work = {m,
                      k,
                      alpha,
                      beta,
                      a,
                      b + column,
                      .a_down = form == MATMUL_TN ? 1 : a_stride,
                      .a_right = form == MATMUL_TN ? a_stride : 1,
                      b_stride,
                      c_stride,
                      last,
                      last};
        work.c = c + column;
        if (form == MATMUL_NT) {
            work.b = transposed;
            work.b_stride = vectors * LANES;
            work.b_last = work.b_stride - LANES;
            for (size_t at = 0; at < work.b_stride; at += LANES)
                transpose_band(k, b + (column + MIN(at, last)) * b_stride, b_stride, transposed + at,
                               work.b_stride);
        }
        CALL_TILE(multiply_panel, vectors, PANEL_VECTORS, &work);
    }
}
