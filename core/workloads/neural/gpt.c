/* A language model on bytes in the shape of GPT-2 (Radford and others 2019): embeddings, transformer blocks,
 * a last normalization, and an output layer that shares the tokens' embeddings. A sample is a window of text,
 * and its loss is the mean over its positions, in nats per byte. The tensors have nanoGPT's names and shapes.
 */
#include "workloads/neural/cross_entropy.h"
#include "workloads/neural/embedding.h"
#include "workloads/neural/transformer.h"

#include <glib.h>

#define INITIAL_DEVIATION 0.02
#define MOST_SCRATCH_BYTES 0x1p32

enum { VOCABULARY = 256 };

/* A batch is worked through in chunks of whole sequences. Each chunk reads all weights and gradients once,
 * which favours large chunks in a wide model; in a narrow one, small chunks keep the activations in the
 * cache. */
enum { CHUNK_ROWS_PER_WIDTH = 2, FEWEST_CHUNK_ROWS = 128, MOST_CHUNK_ROWS = 1024 };

typedef struct {
    int layers, hidden, heads, sequence;
} settings;

static const gradlab_flag flags[] = {
    {"layers", GRADLAB_INTEGER, offsetof(settings, layers), "transformer blocks", .preset = "2", .least = 1,
     .most = 1024},
    {"hidden", GRADLAB_INTEGER, offsetof(settings, hidden), "the width of the vector at each position",
     .preset = "128", .least = 1, .most = 1 << 16},
    {"heads", GRADLAB_INTEGER, offsetof(settings, heads), "attention heads; must divide --hidden",
     .preset = "4", .least = 1, .most = 1 << 16},
    {"sequence", GRADLAB_INTEGER, offsetof(settings, sequence), "bytes of text in one sample", .preset = "64",
     .least = 1, .most = 1 << 20, .shapes_data = true},
    {0},
};

/* Where a chunk's arrays start in the scratch, counted in floats. */
typedef struct {
    size_t tokens, labels; /* [rows] of uint32_t */
    size_t stream;         /* [layers + 1][rows, width]: each block's input, and the last one's output */
    size_t saved;          /* [layers]: what each block keeps for its backward pass */
    size_t stream_stride, saved_stride;
    size_t moments;  /* [rows] */
    size_t normal;   /* [rows, width]: the output layer's input */
    size_t logits;   /* [rows, VOCABULARY] */
    size_t d_normal; /* [rows, width] */
    size_t d_stream; /* [rows, width] */
    size_t block_scratch, end;
} layout;

typedef struct {
    size_t layers, chunk_sequences;
    layout at;
    embedding embedding;
    layer_norm last_norm;
    dense_layer head;
    transformer_block blocks[];
} gpt;

static layout lay_out(const gpt *self)
{
    size_t rows = self->chunk_sequences * self->embedding.sequence, cells = rows * self->embedding.width;
    layout at = {.saved_stride = transformer_saved_cells(self->blocks, rows)};
    layer_reserve(&at.stream_stride, cells);
    at.tokens = layer_reserve(&at.end, rows);
    at.labels = layer_reserve(&at.end, rows);
    at.stream = layer_reserve(&at.end, (self->layers + 1) * at.stream_stride);
    at.saved = layer_reserve(&at.end, self->layers * at.saved_stride);
    at.moments = layer_reserve(&at.end, rows * sizeof(row_moments) / sizeof(float));
    at.normal = layer_reserve(&at.end, cells);
    at.logits = layer_reserve(&at.end, rows * VOCABULARY);
    at.d_normal = layer_reserve(&at.end, cells);
    at.d_stream = layer_reserve(&at.end, cells);
    at.block_scratch = layer_reserve(&at.end, transformer_scratch_cells(self->blocks, rows));
    return at;
}

static size_t window(const void *given)
{
    return (size_t)((const settings *)given)->sequence;
}

static void *setup(gradlab_model *model, const void *given, G_GNUC_UNUSED const gradlab_samples *samples)
{
    const settings *shape = given;
    if (shape->hidden % shape->heads) {
        gradlab_refuse_model(model,
                             "--heads %d does not divide --hidden %d; each head takes an equal share of it",
                             shape->heads, shape->hidden);
        return NULL;
    }
    size_t layers = shape->layers, width = shape->hidden, heads = shape->heads, sequence = shape->sequence;
    gpt *self = g_malloc0(sizeof(gpt) + layers * sizeof(transformer_block));
    self->layers = layers;
    self->embedding =
        embedding_add(model, "transformer.wte.weight", "transformer.wpe.weight", VOCABULARY, sequence, width);
    for (size_t layer = 0; layer < layers; layer++) {
        g_autofree char *name = g_strdup_printf("transformer.h.%zu", layer);
        self->blocks[layer] = transformer_add(model, name, (attention){sequence, heads, width / heads});
    }
    self->last_norm = layer_norm_add(model, "transformer.ln_f", width, sequence);
    self->head = (dense_layer){.inputs = width, .outputs = VOCABULARY, .weight = self->embedding.tokens};
    double logits = (double)sequence * VOCABULARY, head_flops = 2 * logits * (double)width;
    layer_add_flops(model, head_flops + CROSS_ENTROPY_FLOPS * logits, 2 * head_flops);

    size_t chunk_rows = CLAMP(CHUNK_ROWS_PER_WIDTH * width, FEWEST_CHUNK_ROWS, MOST_CHUNK_ROWS);
    self->chunk_sequences = (chunk_rows + sequence - 1) / sequence;
    self->at = lay_out(self);
    model->scratch_bytes = self->at.end * sizeof(float);
    /* The output layer sees vectors of length sqrt(width), so the curvature grows with the width. */
    model->step = MIN(4 / (double)width, 0.1);
    if ((double)model->scratch_bytes > MOST_SCRATCH_BYTES)
        gradlab_refuse_model(model,
                             "the activations of this model need %.1f GiB, and the limit is %.0f GiB; lower "
                             "--sequence, --layers or --hidden",
                             (double)model->scratch_bytes / 0x1p30, MOST_SCRATCH_BYTES / 0x1p30);
    return self;
}

static void initialize(const void *constants, void *cells, gradlab_random *random)
{
    const gpt *self = constants;
    const embedding *first = &self->embedding;
    float *parameters = cells;
    layer_draw_normal(parameters + first->tokens, VOCABULARY * first->width, INITIAL_DEVIATION, random);
    layer_draw_normal(parameters + first->positions, first->sequence * first->width, INITIAL_DEVIATION,
                      random);
    for (size_t layer = 0; layer < self->layers; layer++)
        transformer_initialize(&self->blocks[layer], parameters, INITIAL_DEVIATION, random);
    layer_norm_initialize(&self->last_norm, parameters);
}

/* The sequences of a batch that are in the scratch. */
typedef struct {
    size_t rows;
    bool is_last;
    float *scratch;
    uint32_t *tokens, *labels;
} chunk;

static chunk read_chunk(const gpt *self, const gradlab_batch *batch, size_t first)
{
    size_t count = MIN(batch->count - first, self->chunk_sequences), sequence = self->embedding.sequence;
    uint32_t *words = batch->scratch;
    chunk part = {count * sequence, first + count == batch->count, batch->scratch, words + self->at.tokens,
                  words + self->at.labels};
    for (size_t s = 0; s < count; s++) {
        const uint8_t *text = batch->samples->bytes + batch->indices[first + s] * sequence;
        for (size_t t = 0; t < sequence; t++) {
            part.tokens[s * sequence + t] = text[t];
            part.labels[s * sequence + t] = text[t + 1];
        }
    }
    return part;
}

static float *stream_at(const gpt *self, chunk part, size_t layer)
{
    return part.scratch + self->at.stream + layer * self->at.stream_stride;
}

static float *saved_at(const gpt *self, chunk part, size_t layer)
{
    return part.scratch + self->at.saved + layer * self->at.saved_stride;
}

/* From the tokens to the logits. */
static void forward(const gpt *self, const float *parameters, chunk part)
{
    const layout *at = &self->at;
    float *scratch = part.scratch;
    embedding_forward(&self->embedding, parameters, part.rows, part.tokens, stream_at(self, part, 0));
    for (size_t layer = 0; layer < self->layers; layer++)
        transformer_forward(&self->blocks[layer], parameters, part.rows, stream_at(self, part, layer),
                            stream_at(self, part, layer + 1), saved_at(self, part, layer),
                            scratch + at->block_scratch);
    layer_norm_forward(&self->last_norm, parameters, part.rows, stream_at(self, part, self->layers),
                       scratch + at->normal, (row_moments *)(scratch + at->moments));
    dense_forward(&self->head, parameters, part.rows, scratch + at->normal, scratch + at->logits);
}

/* From the gradient of the logits, which has taken their place, to the sink. */
static void backward(const gpt *self, const float *parameters, const gradlab_batch *batch, chunk part,
                     gradient_sink sink)
{
    const layout *at = &self->at;
    float *scratch = part.scratch, *d_stream = scratch + at->d_stream;
    dense_backward(&self->head, parameters, part.rows, scratch + at->normal, scratch + at->logits,
                   scratch + at->d_normal, sink);
    memset(d_stream, 0, part.rows * self->embedding.width * sizeof(float));
    layer_norm_backward(&self->last_norm, parameters, part.rows, stream_at(self, part, self->layers),
                        (const row_moments *)(scratch + at->moments), scratch + at->d_normal, d_stream, sink);
    for (size_t layer = self->layers; layer-- > 0;) {
        transformer_backward(&self->blocks[layer], parameters, part.rows, stream_at(self, part, layer),
                             d_stream, saved_at(self, part, layer), scratch + at->block_scratch, sink);
        if (part.is_last)
            gradlab_gradient_ready(batch, self->blocks[layer].attention_norm.weight);
    }
    embedding_backward(&self->embedding, part.rows, part.tokens, d_stream, sink);
}

static void gradient(const void *constants, const void *parameters, const gradlab_batch *batch, void *cells)
{
    const gpt *self = constants;
    float weight = 1 / (float)(batch->count * self->embedding.sequence);
    for (size_t first = 0; first < batch->count; first += self->chunk_sequences) {
        chunk part = read_chunk(self, batch, first);
        forward(self, parameters, part);
        cross_entropy_backward(part.rows, VOCABULARY, part.scratch + self->at.logits, part.labels, weight);
        backward(self, parameters, batch, part, (gradient_sink){cells, .scale = 1, .keep = first > 0});
    }
    gradlab_gradient_ready(batch, 0);
}

static void evaluate(const void *constants, const void *parameters, const gradlab_batch *batch, double *sums)
{
    const gpt *self = constants;
    double sequence = (double)self->embedding.sequence;
    for (size_t first = 0; first < batch->count; first += self->chunk_sequences) {
        chunk part = read_chunk(self, batch, first);
        forward(self, parameters, part);
        cross_entropy_sums scored =
            cross_entropy_forward(part.rows, VOCABULARY, part.scratch + self->at.logits, part.labels);
        sums[0] += scored.loss / sequence;
        sums[1] += (double)scored.right / sequence;
    }
}

const gradlab_workload workload_gpt = {
    .about = {"gpt", "a transformer that predicts the next byte of a text", GRADLAB_FLAGS(flags, settings),
              .reads = "data test holdout output start evaluate-on",
              .presets =
                  "method=gd optimizer=adamw beta2=0.95 weight-decay=0.1 batch=16 passes=1 evaluate-on=512"},
    .data = GRADLAB_WINDOWS,
    .window = window,
    .setup = setup,
    .initialize = initialize,
    .gradient = gradient,
    .evaluate = evaluate,
    .metrics = {"accuracy"},
};
