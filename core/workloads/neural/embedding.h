/* The first layer of a language model: a token's vector plus the vector of its position. */
#pragma once

#include "workloads/neural/layer.h"

typedef struct {
    size_t vocabulary, sequence, width;
    size_t tokens;    /* the first cell of [vocabulary, width] */
    size_t positions; /* the first cell of [sequence, width] */
} embedding;

/* Adds the two tensors to the model under these names, and the layer's flops. */
embedding embedding_add(gradlab_model *model, const char *tokens_name, const char *positions_name,
                        size_t vocabulary, size_t sequence, size_t width);

/* tokens [rows], whole sequences one after the other; out [rows, width] */
void embedding_forward(const embedding *self, const float *parameters, size_t rows, const uint32_t *tokens,
                       float *out);
/* Adds to the tokens' cells whatever the sink keeps, since an output layer that shares them has been there.
 */
void embedding_backward(const embedding *self, size_t rows, const uint32_t *tokens, const float *d_out,
                        gradient_sink sink);
