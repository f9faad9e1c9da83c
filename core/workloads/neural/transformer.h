/* One block of a transformer, with its normalizations first, as in GPT-2:
 *
 *     middle = in + c_proj(attention(c_attn(ln_1(in))))
 *     out = middle + c_proj(gelu(c_fc(ln_2(middle)))) */
#pragma once

#include "workloads/neural/attention.h"
#include "workloads/neural/dense.h"
#include "workloads/neural/layer_norm.h"

typedef struct {
    size_t width;
    layer_norm attention_norm;
    dense_layer to_qkv;
    attention attention;
    dense_layer from_attention;
    layer_norm mlp_norm;
    dense_layer to_hidden, from_hidden;
} transformer_block;

/* Adds the block's tensors to the model, named NAME.ln_1.weight and so on as in nanoGPT, and its flops. */
transformer_block transformer_add(gradlab_model *model, const char *name, attention shape);
/* Draws the matrices from a normal distribution. Biases are 0, and the normalizations change nothing. */
void transformer_initialize(const transformer_block *self, float *parameters, double deviation,
                            gradlab_random *random);

/* Floats that the forward pass leaves in `saved` for the backward pass, and that either may use in `scratch`.
 * Blocks can share their scratch. Both are whole cache lines. */
size_t transformer_saved_cells(const transformer_block *self, size_t rows);
size_t transformer_scratch_cells(const transformer_block *self, size_t rows);

/* in, out [rows, width], where the rows are whole sequences */
void transformer_forward(const transformer_block *self, const float *parameters, size_t rows, const float *in,
                         float *out, float *saved, float *scratch);
/* d_values [rows, width] is the gradient of `out`, and becomes that of `in`. */
void transformer_backward(const transformer_block *self, const float *parameters, size_t rows,
                          const float *in, float *d_values, const float *saved, float *scratch,
                          gradient_sink sink);
