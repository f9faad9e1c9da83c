/* The largest cells (Aji and Heafield 2017; Stich et al. 2018): their values, and then a 4-byte index for
 * each. Senders choose different cells, so their encodings cannot be summed. */
#include "codecs/cells.h"
#include "codecs/largest.h"

#include <glib.h>
#include <string.h>

static size_t size_bytes(const gradlab_coding *code)
{
    return sparsifier_kept(code) * (gradlab_cell_bytes(code->tensor.kind) + sizeof(uint32_t));
}

/* A magnitude, about three comparisons to find the threshold, and one against it. */
static gradlab_coding_cost cost(const gradlab_coding *code)
{
    return (gradlab_coding_cost){5 * (double)code->tensor.count, (double)sparsifier_kept(code)};
}

static void encode(const gradlab_coding *code, void *encoded)
{
    size_t kept = sparsifier_kept(code);
    g_autofree uint32_t *indices = largest_cells(&code->tensor, kept);
    GRADLAB_WITH_REAL(code->tensor.kind, {
        real *values = encoded;
        for (size_t i = 0; i < kept; i++)
            values[i] = ((const real *)code->tensor.cells)[indices[i]];
        memcpy(values + kept, indices, kept * sizeof *indices);
    });
}

static void add(const gradlab_coding *code, const void *encoded, double weight, const gradlab_tensor *sum)
{
    size_t kept = sparsifier_kept(code);
    GRADLAB_WITH_REAL(sum->kind, {
        const real *values = encoded;
        const uint32_t *indices = (const uint32_t *)(values + kept);
        for (size_t i = 0; i < kept; i++)
            if (indices[i] < sum->count)
                ((real *)sum->cells)[indices[i]] += (real)weight * values[i];
    });
}

const gradlab_codec codec_top_k = {
    .about = {"top-k", "the largest cells", GRADLAB_FLAGS(sparsifier_flags, sparsifier_settings)},
    .size_bytes = size_bytes,
    .encode = encode,
    .add = add,
    .biased = true,
    .distortion = sparsifier_distortion,
    .cost = cost,
    .takes_any_cells = true};
