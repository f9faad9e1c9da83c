#include "workloads/neural/transformer.h"

#include "support/simd.h"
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

/* Where the activations lie in `saved`. */
typedef struct {
    size_t attention_moments; /* [rows] */
    size_t attention_in;      /* [rows, width] */
    size_t qkv;               /* [rows, 3 width] */
    size_t attended;          /* [rows, width] */
    size_t middle;            /* [rows, width] */
    size_t mlp_moments;       /* [rows] */
    size_t mlp_in;            /* [rows, width] */
    size_t hidden, slopes;    /* [rows, 4 width] */
    size_t end;
} activations;

static activations lay_out(const transformer_block *self, size_t rows)
{
    size_t cells = rows * self->width, moments = rows * sizeof(row_moments) / sizeof(float);
    activations at = {0};
    at.attention_moments = layer_reserve(&at.end, moments);
    at.attention_in = layer_reserve(&at.end, cells);
    at.qkv = layer_reserve(&at.end, 3 * cells);
    at.attended = layer_reserve(&at.end, cells);
    at.middle = layer_reserve(&at.end, cells);
    at.mlp_moments = layer_reserve(&at.end, moments);
    at.mlp_in = layer_reserve(&at.end, cells);
    at.hidden = layer_reserve(&at.end, EXPANSION * cells);
    at.slopes = layer_reserve(&at.end, EXPANSION * cells);
    return at;
}

/* Where the working arrays lie in `scratch`. */
typedef struct {
    size_t attention;
    size_t narrow; /* [rows, width] */
    size_t wide;   /* [rows, 4 width] or [rows, 3 width] */
    size_t end;
} workspace;

static workspace lay_out_scratch(const transformer_block *self, size_t rows)
{
    workspace at = {0};
    at.attention = layer_reserve(&at.end, attention_scratch_cells(&self->attention));
    at.narrow = layer_reserve(&at.end, rows * self->width);
    at.wide = layer_reserve(&at.end, EXPANSION * rows * self->width);
    return at;
}

size_t transformer_saved_cells(const transformer_block *self, size_t rows)
{
    return lay_out(self, rows).end;
}

size_t transformer_scratch_cells(const transformer_block *self, size_t rows)
{
    return lay_out_scratch(self, rows).end;
}

KERNEL static void add_residual(size_t count, const float *in, float *out)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        out[i] += in[i];
}

void transformer_forward(const transformer_block *self, const float *parameters, size_t rows, const float *in,
                         float *out, float *saved, float *scratch)
{
    activations at = lay_out(self, rows);
    size_t cells = rows * self->width;
    float *middle = saved + at.middle;

    layer_norm_forward(&self->attention_norm, parameters, rows, in, saved + at.attention_in,
                       (row_moments *)(saved + at.attention_moments));
    dense_forward(&self->to_qkv, parameters, rows, saved + at.attention_in, saved + at.qkv);
    attention_forward(&self->attention, rows, saved + at.qkv, saved + at.attended,
                      scratch + lay_out_scratch(self, rows).attention);
    dense_forward(&self->from_attention, parameters, rows, saved + at.attended, middle);
    add_residual(cells, in, middle);

    layer_norm_forward(&self->mlp_norm, parameters, rows, middle, saved + at.mlp_in,
                       (row_moments *)(saved + at.mlp_moments));
    dense_forward(&self->to_hidden, parameters, rows, saved + at.mlp_in, saved + at.hidden);
    gelu_forward(EXPANSION * cells, saved + at.hidden, saved + at.slopes);
    dense_forward(&self->from_hidden, parameters, rows, saved + at.hidden, out);
    add_residual(cells, middle, out);
}

void transformer_backward(const transformer_block *self, const float *parameters, size_t rows,
                          const float *in, float *d_values, const float *saved, float *scratch,
                          gradient_sink sink)
{
    activations at = lay_out(self, rows);
    workspace work = lay_out_scratch(self, rows);
    float *d_narrow = scratch + work.narrow, *d_wide = scratch + work.wide;

    dense_backward(&self->from_hidden, parameters, rows, saved + at.hidden, d_values, d_wide, sink);
    gelu_backward(EXPANSION * rows * self->width, saved + at.slopes, d_wide);
    dense_backward(&self->to_hidden, parameters, rows, saved + at.mlp_in, d_wide, d_narrow, sink);
    layer_norm_backward(&self->mlp_norm, parameters, rows, saved + at.middle,
                        (const row_moments *)(saved + at.mlp_moments), d_narrow, d_values, sink);

    dense_backward(&self->from_attention, parameters, rows, saved + at.attended, d_values, d_narrow, sink);
    attention_backward(&self->attention, rows, saved + at.qkv, d_narrow, d_wide, scratch + work.attention);
    dense_backward(&self->to_qkv, parameters, rows, saved + at.attention_in, d_wide, d_narrow, sink);
    layer_norm_backward(&self->attention_norm, parameters, rows, in,
                        (const row_moments *)(saved + at.attention_moments), d_narrow, d_values, sink);
}
