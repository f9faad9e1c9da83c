/* IEEE half precision spans only 6e-8 to 65504, and an update has the units of the data. So every 31 halves
 * share a power of two, which takes the place of a 32nd. Blocks are summed as they are, rounding each time.
 */
#include "codecs/cells.h"

#include <string.h>

enum {
    BLOCK_CELLS = 31,
    RUN = 16,
    TOP_EXPONENT = 15,    /* a block's largest cell lies just below 2^15 */
    MOST_EXPONENT = 1023, /* marks a block that is not finite */
    DROPPED_BITS = 13,    /* of a float's mantissa */
};

typedef struct {
    int16_t exponent;
    uint16_t halves[BLOCK_CELLS];
} __attribute__((packed)) block;

typedef union {
    float value;
    uint32_t bits;
} single;

/* For a value below 2^15. Normal halves round to even in the mantissa; adding 0.5 rounds the others. */
KERNEL_PART uint16_t to_half(float value)
{
    single size = {fabsf(value)}, tiny = {size.value + 0.5F};
    uint32_t normal =
        (size.bits - ((127 - 15) << 23) + 0xfff + (size.bits >> DROPPED_BITS & 1)) >> DROPPED_BITS;
    return ((single){value}.bits >> 16 & 0x8000) | (size.value < 0x1p-14F ? tiny.bits & 0x7ff : normal);
}

KERNEL_PART float from_half(uint16_t half)
{
    single moved = {.bits = (half & 0x8000U) << 16 | (half & 0x7fffU) << DROPPED_BITS};
    return moved.value * 0x1p112F;
}

KERNEL_PART double power_of_two(int exponent)
{
    return (double_bits){.bits = (int64_t)(exponent + 1023) << 52}.value;
}

KERNEL_PART double scale_of(const block *from)
{
    return abs(from->exponent) >= MOST_EXPONENT ? NAN : power_of_two(from->exponent);
}

/* The cells go in two runs that overlap, since vector loops want an even length. */
KERNEL_PART void encode_block(const void *cells, gradlab_row_kind kind, block *restrict into)
{
    const char *upper = (const char *)cells + (BLOCK_CELLS - RUN) * gradlab_cell_bytes(kind);
    int64_t bits = MAX((double_bits){cells_largest(cells, kind, RUN)}.bits,
                       (double_bits){cells_largest(upper, kind, RUN)}.bits);
    if (!isfinite((double_bits){.bits = bits}.value)) {
        *into = (block){.exponent = MOST_EXPONENT};
        return;
    }
    int exponent = bits ? (int)(bits >> 52) - 1022 : 0;
    into->exponent = MAX(exponent - TOP_EXPONENT, 1 - MOST_EXPONENT);
    double scale = power_of_two(-into->exponent);
    GRADLAB_WITH_REAL(kind, {
        for (size_t from = 0; from < RUN; from += BLOCK_CELLS - RUN)
            _Pragma("omp simd simdlen(16)") for (size_t i = 0; i < RUN; i++) into->halves[from + i] =
                to_half((float)(((const real *)cells)[from + i] * scale));
    });
}

KERNEL_PART void add_block(const block *from, double weight, void *cells, gradlab_row_kind kind, size_t count)
{
    double scale = weight * scale_of(from);
    GRADLAB_WITH_REAL(kind, {
        real *restrict sums = cells;
        for (size_t i = 0; i < count; i++)
            sums[i] += (real)(scale * from_half(from->halves[i]));
    });
}

KERNEL static void encode(const gradlab_coding *code, void *encoded)
{
    gradlab_row_kind kind = code->tensor.kind;
    const char *cells = code->tensor.cells;
    block *into = encoded;
    size_t left = code->tensor.count;
    for (; left >= BLOCK_CELLS; left -= BLOCK_CELLS, cells += BLOCK_CELLS * gradlab_cell_bytes(kind))
        encode_block(cells, kind, into++);
    double last[BLOCK_CELLS] = {0};
    if (left)
        encode_block(memcpy(last, cells, left * gradlab_cell_bytes(kind)), kind, into);
}

/* Whole blocks go apart from the last, so that their loops have a known length. */
KERNEL static void add(G_GNUC_UNUSED const gradlab_coding *code, const void *encoded, double weight,
                       const gradlab_tensor *sum)
{
    gradlab_row_kind kind = sum->kind;
    char *cells = sum->cells;
    const block *from = encoded;
    size_t left = sum->count;
    for (; left >= BLOCK_CELLS; left -= BLOCK_CELLS, cells += BLOCK_CELLS * gradlab_cell_bytes(kind))
        add_block(from++, weight, cells, kind, BLOCK_CELLS);
    if (left)
        add_block(from, weight, cells, kind, left);
}

KERNEL static void combine(void *result, const void *left, const void *right, size_t count,
                           G_GNUC_UNUSED void *context)
{
    for (size_t i = 0; i < count; i++) {
        const block *a = (const block *)left + i, *b = (const block *)right + i;
        double sum[BLOCK_CELLS], a_scale = scale_of(a), b_scale = scale_of(b);
        for (size_t from = 0; from < RUN; from += BLOCK_CELLS - RUN)
#pragma omp simd simdlen(16)
            for (size_t j = 0; j < RUN; j++)
                sum[from + j] =
                    a_scale * from_half(a->halves[from + j]) + b_scale * from_half(b->halves[from + j]);
        encode_block(sum, GRADLAB_DOUBLES, (block *)result + i);
    }
}

static const gradlab_reduction *summation(G_GNUC_UNUSED const gradlab_coding *code)
{
    static const gradlab_reduction sum = {combine, .element_bytes = sizeof(block), .commutative = true};
    return &sum;
}

static double distortion(G_GNUC_UNUSED const void *settings)
{
    return 0x1p-22;
}

static size_t size_bytes(const gradlab_coding *code)
{
    return (code->tensor.count + BLOCK_CELLS - 1) / BLOCK_CELLS * sizeof(block);
}

static gradlab_coding_cost cost(const gradlab_coding *code)
{
    double count = (double)code->tensor.count;
    return (gradlab_coding_cost){2 * count, count, 4 * count};
}

const gradlab_codec codec_float16 = {.about = {"float16", "every cell in half precision"},
                                     .size_bytes = size_bytes,
                                     .encode = encode,
                                     .add = add,
                                     .distortion = distortion,
                                     .cost = cost,
                                     .summation = summation,
                                     .takes_any_cells = true};
