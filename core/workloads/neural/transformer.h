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

/* What the forward pass leaves for the backward pass. */
typedef struct {
    row_moments *attention_moments, *mlp_moments; /* [rows] */
    float *attention_in;                          /* [rows, width] */
    float *qkv;                                   /* [rows, 3 width] */
    float *attended;                              /* [rows, width] */
    float *middle;                                /* [rows, width] */
    float *mlp_in;                                /* [rows, width] */
    float *hidden, *slopes;                       /* [rows, 4 width] */
} transformer_activations;

/* Working memory, which blocks of one shape can share. */
typedef struct {
    float *attention;
    float *d_narrow; /* [rows, width] */
    float *d_wide;   /* [rows, 4 width] or [rows, 3 width] */
} transformer_scratch;

/* Each for at most that many rows. */
transformer_activations transformer_take_activations(const transformer_block *self, size_t rows,
                                                     arena *memory);
transformer_scratch transformer_take_scratch(const transformer_block *self, size_t rows, arena *memory);

/* Prepares the weights for the forward pass; see dense_transpose. */
void transformer_transpose(const transformer_block *self, const float *parameters, float *transposed);
/* in, out [rows, width], where the rows are whole sequences */
void transformer_forward(const transformer_block *self, const float *parameters, const float *transposed,
                         size_t rows, const float *in, float *out, transformer_activations kept,
                         transformer_scratch scratch);
/* d_values [rows, width] is the gradient of `out`, and becomes that of `in`. */
void transformer_backward(const transformer_block *self, const float *parameters, size_t rows,
                          const float *in, float *d_values, transformer_activations kept,
                          transformer_scratch scratch, gradient_sink sink);
