/* Cells chosen by a seed that all share, so no index travels and encodings can be summed. One cell is drawn
 * from each of k stretches that start at a random place, which gives every cell the chance k / count. */
#include "codecs/cells.h"
#include "support/random.h"

#include <glib.h>

/* Stretch i starts at count * i / kept, which is kept up without dividing. */
typedef struct {
    random_stream random;
    size_t count, kept;
    size_t shortest, excess; /* the quotient and the remainder of count / kept */
    size_t start, remainder;
} chooser;

static inline chooser chooser_open(const gradlab_coding *code)
{
    size_t count = code->tensor.count, kept = sparsifier_kept(code);
    chooser self = {code->shared, count, kept, count / kept, count % kept};
    self.start = random_below(&self.random, count);
    return self;
}

static inline size_t choose_next(chooser *self)
{
    self->remainder += self->excess;
    bool longer = self->remainder >= self->kept;
    self->remainder -= longer * self->kept;
    size_t cell = self->start + random_below(&self->random, self->shortest + longer);
    self->start += self->shortest + longer;
    return cell < self->count ? cell : cell - self->count;
}

static size_t size_bytes(const gradlab_coding *code)
{
    return sparsifier_kept(code) * gradlab_cell_bytes(code->tensor.kind);
}

static gradlab_coding_cost cost(const gradlab_coding *code)
{
    double kept = (double)sparsifier_kept(code);
    return (gradlab_coding_cost){4 * kept, 5 * kept, kept};
}

static void encode(const gradlab_coding *code, void *encoded)
{
    chooser cells = chooser_open(code);
    GRADLAB_WITH_REAL(code->tensor.kind, {
        const real *values = code->tensor.cells;
        for (size_t i = 0; i < cells.kept; i++)
            ((real *)encoded)[i] = values[choose_next(&cells)];
    });
}

static void add(const gradlab_coding *code, const void *encoded, double weight, const gradlab_tensor *sum)
{
    chooser cells = chooser_open(code);
    GRADLAB_WITH_REAL(sum->kind, {
        real *sums = sum->cells;
        for (size_t i = 0; i < cells.kept; i++)
            sums[choose_next(&cells)] += (real)weight * ((const real *)encoded)[i];
    });
}

const gradlab_codec codec_random_k = {.about = {"random-k", "cells chosen by a seed that all workers share",
                                                GRADLAB_FLAGS(sparsifier_flags, sparsifier_settings)},
                                      .size_bytes = size_bytes,
                                      .encode = encode,
                                      .add = add,
                                      .biased = true,
                                      .distortion = sparsifier_distortion,
                                      .cost = cost,
                                      .summation = cells_summation,
                                      .takes_any_cells = true};
