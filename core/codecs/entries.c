/* The calls of gradlab/codec.h for sparse codecs. */
#include "codecs/largest.h"
#include "gradlab/codec.h"
#include "support/fail.h"

static void check(const char *call, const gradlab_tensor *tensor, const gradlab_entry *entries, size_t count)
{
    if (!tensor || !tensor->cells)
        misuse_in(call, "needs a tensor with cells");
    if (count)
        misuse_if_null_in(call, entries);
}

void gradlab_largest(const gradlab_tensor *tensor, size_t count, gradlab_entry *entries)
{
    check(__func__, tensor, entries, count);
    if (count > tensor->count)
        misuse("was asked for %zu cells of %zu", count, tensor->count);
    g_autofree uint32_t *indices = count ? largest_cells(tensor, count) : NULL;
    for (size_t i = 0; i < count; i++)
        entries[i] = (gradlab_entry){indices[i], (float)gradlab_at(tensor, indices[i])};
}

void gradlab_add_entries(const gradlab_tensor *sum, double weight, const gradlab_entry *entries, size_t count)
{
    check(__func__, sum, entries, count);
    for (const gradlab_entry *each = entries; each < entries + count; each++) {
        if (each->column >= sum->count)
            misuse("was given an entry for cell %u of %zu", each->column, sum->count);
        gradlab_put(sum, each->column, gradlab_at(sum, each->column) + weight * each->value);
    }
}
