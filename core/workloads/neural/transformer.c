#include "workloads/neural/transformer.h"

#include "workloads/neural/gelu.h"

#include <glib.h>

enum { EXPANSION = 4 }; /* the hidden layer's width over the block's */

static layer_norm add_norm(gradlab_model *model, const char *block, const char *part, attention shape)
{
    g_autofree char *name = g_strconcat(block, part, NULL);
    return layer_norm_add(model, name, shape.heads * shape.head_width, shape.sequence);
}

static dense_layer add_dense(gradlab_model *model, const char *block, const char *part, dense_shape shape)
{
    g_autofree char *name = g_strconcat(block, part, NULL);
    shape.hidden = true;
    return dense_add(model, name, shape);
}

transformer_block transformer_add(gradlab_model *model, const char *name, attention shape)
{
    size_t width = shape.heads * shape.head_width, hidden = EXPANSION * width, rows = shape.sequence;
    double cells = (double)rows * (double)width;
    transformer_block self = {width, .attention = shape};
    self.attention_norm = add_norm(model, name, ".ln_1", shape);
    self.to_qkv = add_dense(model, name, ".attn.c_attn", (dense_shape){width, 3 * width, rows});
    layer_add_flops(model, attention_forward_flops(&shape), attention_backward_flops(&shape));
    self.from_attention = add_dense(model, name, ".attn.c_proj", (dense_shape){width, width, rows});
    layer_add_flops(model, cells, 0); /* the residual connection */
    self.mlp_norm = add_norm(model, name, ".ln_2", shape);
    self.to_hidden = add_dense(model, name, ".mlp.c_fc", (dense_shape){width, hidden, rows});
    layer_add_flops(model, GELU_FORWARD_FLOPS * EXPANSION * cells, GELU_BACKWARD_FLOPS * EXPANSION * cells);
    self.from_hidden = add_dense(model, name, ".mlp.c_proj", (dense_shape){hidden, width, rows});
    layer_add_flops(model, cells, 0);
    return self;
}

void transformer_initialize(const transformer_block *self, float *parameters, double deviation,
                            gradlab_random *random)
{
    layer_norm_initialize(&self->attention_norm, parameters);
    layer_norm_initialize(&self->mlp_norm, parameters);
    const dense_layer *layers[] = {&self->to_qkv, &self->from_attention, &self->to_hidden,
                                   &self->from_hidden};
    for (size_t i = 0; i < G_N_ELEMENTS(layers); i++) {
        layer_draw_normal(parameters + layers[i]->weight, layers[i]->outputs * layers[i]->inputs, deviation,
                          random);
        memset(parameters + layers[i]->bias, 0, layers[i]->outputs * sizeof(float));
    }
}

transformer_activations transformer_take_activations(const transformer_block *self, size_t rows,
                                                     arena *memory)
{
    size_t cells = rows * self->width;
    transformer_activations kept;
    kept.attention_moments = ARENA_TAKE(memory, row_moments, rows);
    kept.attention_in = ARENA_TAKE(memory, float, cells);
    kept.qkv = ARENA_TAKE(memory, float, 3 * cells);
    kept.attended = ARENA_TAKE(memory, float, cells);
    kept.middle = ARENA_TAKE(memory, float, cells);
    kept.mlp_moments = ARENA_TAKE(memory, row_moments, rows);
    kept.mlp_in = ARENA_TAKE(memory, float, cells);
    kept.hidden = ARENA_TAKE(memory, float, EXPANSION *cells);
    kept.slopes = ARENA_TAKE(memory, float, EXPANSION *cells);
    return kept;
}

transformer_scratch transformer_take_scratch(const transformer_block *self, size_t rows, arena *memory)
{
    size_t cells = rows * self->width;
    transformer_scratch scratch;
    scratch.attention = ARENA_TAKE(memory, float, attention_scratch_cells(&self->attention));
    scratch.d_narrow = ARENA_TAKE(memory, float, cells);
    scratch.d_wide = ARENA_TAKE(memory, float, EXPANSION *cells);
    return scratch;
}

void transformer_transpose(const transformer_block *self, const float *parameters, float *transposed)
{
    dense_transpose(&self->to_qkv, parameters, transposed);
    dense_transpose(&self->from_attention, parameters, transposed);
    dense_transpose(&self->to_hidden, parameters, transposed);
    dense_transpose(&self->from_hidden, parameters, transposed);
}

void transformer_forward(const transformer_block *self, const float *parameters, const float *transposed,
                         size_t rows, const float *in, float *out, transformer_activations kept,
                         transformer_scratch scratch)
{
    layer_norm_forward(&self->attention_norm, parameters, rows, in, kept.attention_in,
                       kept.attention_moments);
    dense_forward_transposed(&self->to_qkv, parameters, transposed, rows, kept.attention_in, NULL, kept.qkv);
    attention_forward(&self->attention, rows, kept.qkv, kept.attended, scratch.attention);
    dense_forward_transposed(&self->from_attention, parameters, transposed, rows, kept.attended, in,
                             kept.middle);

    layer_norm_forward(&self->mlp_norm, parameters, rows, kept.middle, kept.mlp_in, kept.mlp_moments);
    dense_forward_transposed(&self->to_hidden, parameters, transposed, rows, kept.mlp_in, NULL, kept.hidden);
    gelu_forward(EXPANSION * rows * self->width, kept.hidden, kept.slopes);
    dense_forward_transposed(&self->from_hidden, parameters, transposed, rows, kept.hidden, kept.middle, out);
}

void transformer_backward(const transformer_block *self, const float *parameters, size_t rows,
                          const float *in, float *d_values, transformer_activations kept,
                          transformer_scratch scratch, gradient_sink sink)
{
    float *d_narrow = scratch.d_narrow, *d_wide = scratch.d_wide;
    dense_backward(&self->from_hidden, parameters, rows, kept.hidden, d_values, d_wide, sink);
    gelu_backward(EXPANSION * rows * self->width, kept.slopes, d_wide);
    dense_backward(&self->to_hidden, parameters, rows, kept.mlp_in, d_wide, d_narrow, sink);
    layer_norm_backward(&self->mlp_norm, parameters, rows, kept.middle, kept.mlp_moments, d_narrow, d_values,
                        sink);

    dense_backward(&self->from_attention, parameters, rows, kept.attended, d_values, d_narrow, sink);
    attention_backward(&self->attention, rows, kept.qkv, d_narrow, d_wide, scratch.attention);
    dense_backward(&self->to_qkv, parameters, rows, kept.attention_in, d_wide, d_narrow, sink);
    layer_norm_backward(&self->attention_norm, parameters, rows, in, kept.attention_moments, d_narrow,
                        d_values, sink);
}
