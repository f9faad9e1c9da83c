#include "codecs/cells.h"
#include "model/tensors.h"

#include <string.h>

static double distortion(G_GNUC_UNUSED const void *settings)
{
    return 0;
}

static size_t size_bytes(const gradlab_coding *code)
{
    return code->tensor.count * gradlab_cell_bytes(code->tensor.kind);
}

static gradlab_coding_cost cost(const gradlab_coding *code)
{
    return (gradlab_coding_cost){.sum_flops = (double)code->tensor.count};
}

static void encode(const gradlab_coding *code, void *encoded)
{
    memcpy(encoded, code->tensor.cells, size_bytes(code));
}

static void add(G_GNUC_UNUSED const gradlab_coding *code, const void *encoded, double weight,
                const gradlab_tensor *sum)
{
    gradlab_tensor sent = tensor_vector((void *)encoded, sum->kind, sum->count);
    gradlab_add(sum, weight, &sent);
}

const gradlab_codec codec_none = {.about = {"none", "every cell as it is"},
                                  .size_bytes = size_bytes,
                                  .encode = encode,
                                  .add = add,
                                  .distortion = distortion,
                                  .cost = cost,
                                  .summation = cells_summation,
                                  .takes_any_cells = true};
