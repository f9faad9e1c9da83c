#include "support/alternating.h"

#include "model/state.h"

static size_t size_bytes(const gradlab_coding *code)
{
    return 1 + (code->tensor.count + 1) / 2 * sizeof(double);
}

static void encode(const gradlab_coding *code, void *encoded)
{
    g_assert_cmpuint((uintptr_t)encoded % _Alignof(max_align_t), ==, 0);
    g_assert_cmpint(code->tensor.axes == 1, ==, code->tensor.shape[0] == code->tensor.count);
    size_t odd = (size_t)(*state_number(code->state, "turns"))++ % 2;
    ((uint8_t *)encoded)[size_bytes(code) - 1] = odd;
    for (size_t i = odd; i < code->tensor.count; i += 2)
        ((double *)encoded)[i / 2] = gradlab_at(&code->tensor, i);
}

static void add(const gradlab_coding *code, const void *encoded, double weight, const gradlab_tensor *sum)
{
    g_assert_cmpuint((uintptr_t)encoded % _Alignof(max_align_t), ==, 0);
    for (size_t i = ((const uint8_t *)encoded)[size_bytes(code) - 1]; i < sum->count; i += 2)
        gradlab_put(sum, i, gradlab_at(sum, i) + weight * ((const double *)encoded)[i / 2]);
}

const gradlab_codec codec_alternating = {{"alternating"}, size_bytes, encode, add, .biased = true};
