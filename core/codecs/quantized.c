#include "codecs/quantized.h"

#include "model/tensors.h"
#include "support/simd.h"

#include <string.h>

/* Codes fill words from the lowest bit up, so this many of them end on a word's edge. */
enum { WORD_BITS = 32, MOST_BITS = 16, MOST_WORDS = QUANTIZED_BLOCK_CELLS * MOST_BITS / WORD_BITS };

KERNEL_PART void pack_with(uint32_t bits, const uint32_t *restrict codes, uint32_t *restrict words)
{
    uint32_t per_word = WORD_BITS / bits;
    for (uint32_t word = 0; word < QUANTIZED_BLOCK_CELLS / per_word; word++, codes += per_word) {
        uint32_t packed = 0;
        for (uint32_t i = 0; i < per_word; i++)
            packed |= codes[i] << (i * bits);
        words[word] = packed;
    }
}

KERNEL_PART void unpack_with(uint32_t bits, const uint32_t *restrict words, uint32_t *restrict codes)
{
    uint32_t per_word = WORD_BITS / bits;
    for (uint32_t word = 0; word < QUANTIZED_BLOCK_CELLS / per_word; word++, codes += per_word)
        for (uint32_t i = 0; i < per_word; i++)
            codes[i] = words[word] >> (i * bits) & ((1U << bits) - 1);
}

/* The usual widths are compiled apart, as vector loops. With the others a code may straddle two words. */
KERNEL_PART void pack(uint32_t bits, const uint32_t *codes, uint32_t *words)
{
    if (bits == 1)
        return pack_with(1, codes, words);
    if (bits == 2)
        return pack_with(2, codes, words);
    if (bits == 4)
        return pack_with(4, codes, words);
    if (bits == 8)
        return pack_with(8, codes, words);
    uint64_t pending = 0;
    for (uint32_t i = 0, held = 0; i < QUANTIZED_BLOCK_CELLS; i++) {
        pending |= (uint64_t)codes[i] << held;
        held += bits;
        if (held >= WORD_BITS) {
            *words++ = (uint32_t)pending;
            pending >>= WORD_BITS;
            held -= WORD_BITS;
        }
    }
}

KERNEL_PART void unpack(uint32_t bits, const uint32_t *words, uint32_t *codes)
{
    if (bits == 1)
        return unpack_with(1, words, codes);
    if (bits == 2)
        return unpack_with(2, words, codes);
    if (bits == 4)
        return unpack_with(4, words, codes);
    if (bits == 8)
        return unpack_with(8, words, codes);
    for (uint32_t i = 0, bit = 0; i < QUANTIZED_BLOCK_CELLS; i++, bit += bits) {
        uint64_t pair = words[bit / WORD_BITS] | (uint64_t)words[bit / WORD_BITS + 1] << WORD_BITS;
        codes[i] = pair >> bit % WORD_BITS & ((1U << bits) - 1);
    }
}

static size_t packed_bytes(quantizer format, size_t count)
{
    return (count * format.bits + 7) / 8;
}

size_t quantized_size_bytes(quantizer format, size_t count)
{
    size_t blocks = (count + QUANTIZED_BLOCK_CELLS - 1) / QUANTIZED_BLOCK_CELLS;
    return blocks * sizeof(float) + packed_bytes(format, count);
}

KERNEL_PART gradlab_tensor block_at(const gradlab_tensor *tensor, size_t first)
{
    return tensor_vector((char *)tensor->cells + first * gradlab_cell_bytes(tensor->kind), tensor->kind,
                         MIN(QUANTIZED_BLOCK_CELLS, tensor->count - first));
}

KERNEL void quantized_encode(quantizer format, const gradlab_coding *code, uint8_t *encoded)
{
    random_stream random = code->own;
    for (size_t at = 0; at < code->tensor.count; at += QUANTIZED_BLOCK_CELLS) {
        gradlab_tensor block = block_at(&code->tensor, at);
        uint32_t codes[QUANTIZED_BLOCK_CELLS], words[MOST_WORDS];
        if (block.count < QUANTIZED_BLOCK_CELLS)
            memset(codes, 0, sizeof codes);
        float scale = format.quantize(&block, format.top, &random, codes);
        pack(format.bits, codes, words);
        encoded = mempcpy(encoded, &scale, sizeof scale);
        encoded = mempcpy(encoded, words, packed_bytes(format, block.count));
    }
}

/* Doubles are multiplied and added apart, since a fused multiply-add would round them differently from one
 * processor to the next. */
KERNEL_PART void add_levels(const uint32_t *restrict codes, int top, double half_level,
                            const gradlab_tensor *block)
{
    size_t count = block->count;
    if (block->kind == GRADLAB_FLOATS) {
        float *sums = block->cells;
        for (size_t i = 0; i < count; i++)
            sums[i] += (float)half_level * (float)(2 * (int)codes[i] - top);
        return;
    }
    double levels[QUANTIZED_BLOCK_CELLS];
    for (int i = 0; i < QUANTIZED_BLOCK_CELLS; i++)
        levels[i] = half_level * (2 * (int)codes[i] - top);
    gradlab_tensor decoded = tensor_vector(levels, GRADLAB_DOUBLES, count);
    gradlab_add(block, 1, &decoded);
}

KERNEL void quantized_add(quantizer format, const uint8_t *encoded, double weight, const gradlab_tensor *sum)
{
    uint32_t codes[QUANTIZED_BLOCK_CELLS], words[MOST_WORDS + 1] = {0};
    for (size_t at = 0; at < sum->count; at += QUANTIZED_BLOCK_CELLS) {
        gradlab_tensor block = block_at(sum, at);
        float scale;
        memcpy(&scale, encoded, sizeof scale);
        memcpy(words, encoded + sizeof scale, packed_bytes(format, block.count));
        encoded += sizeof scale + packed_bytes(format, block.count);
        unpack(format.bits, words, codes);
        add_levels(codes, format.top, weight * scale / format.top, &block);
    }
}
