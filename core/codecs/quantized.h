/* The layout that the quantizers share: blocks of cells, each a float scale and then a few bits per cell. A
 * cell's code counts evenly spaced levels, from -scale at 0 to scale at `top`. */
#pragma once

#include "gradlab/codec.h"
#include "support/random.h"

enum { QUANTIZED_BLOCK_CELLS = 128 };

typedef struct {
    int bits, top;
    /* Writes a block's codes and returns its scale. */
    float (*quantize)(const gradlab_tensor *block, int top, random_stream *random, uint32_t *restrict codes);
} quantizer;

size_t quantized_size_bytes(quantizer format, size_t count);
void quantized_encode(quantizer format, const gradlab_coding *code, uint8_t *encoded);
void quantized_add(quantizer format, const uint8_t *encoded, double weight, const gradlab_tensor *sum);
