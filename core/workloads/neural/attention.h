/* Causal self-attention with several heads (Vaswani and others 2017), without its two dense layers. For each
 * head, out = softmax(Q K^T / sqrt(head_width)) V, where a position sees itself and those before it.
 *
 * The weights of the softmax are never stored whole. Both passes compute them for one block of queries at a
 * time, so memory grows with the sequence and not with its square. */
#pragma once

#include <stddef.h>

typedef struct {
    size_t sequence, heads, head_width; /* the width is heads * head_width */
} attention;

/* Per sequence, for a model's count: of the pairs that causality allows, and with nothing computed twice. */
double attention_forward_flops(const attention *self);
double attention_backward_flops(const attention *self);

/* The floats of working memory that either pass needs. */
size_t attention_scratch_cells(const attention *self);

/* The rows are whole sequences. qkv [rows, 3, heads, head_width] has the queries, keys and values, and out is
 * [rows, heads, head_width]. */
void attention_forward(const attention *self, size_t rows, const float *qkv, float *out, float *scratch);
/* Overwrites d_qkv. */
void attention_backward(const attention *self, size_t rows, const float *qkv, const float *d_out,
                        float *d_qkv, float *scratch);
