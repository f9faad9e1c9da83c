/* A language model on bytes in the shape of GPT-2 (Radford and others 2019): embeddings, transformer blocks,
 * a last normalization, and an output layer that shares the tokens' embeddings. A sample is a window of text,
 * and its loss is the mean over its positions, in nats per byte. The tensors have nanoGPT's names and shapes.
 */
#include "workloads/neural/cross_entropy.h"
#include "workloads/neural/embedding.h"
#include "workloads/neural/transformer.h"

#include <glib.h>

#define INITIAL_DEVIATION 0.02
#define MOST_SCRATCH_BYTES 0x1p33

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

typedef struct {
    size_t layers, chunk_sequences;
    size_t cells; /* of the parameters */
    embedding embedding;
    layer_norm last_norm;
    dense_layer head;
    transformer_block blocks[];
} gpt;

/* A block's part of the scratch. */
typedef struct {
    float *in; /* [rows, width] */
    transformer_activations kept;
} block_memory;

/* The scratch, with room for the largest chunk. */
typedef struct {
    uint32_t *tokens, *labels; /* [rows] */
    block_memory *blocks;      /* [layers + 1]; the last has only the input of the last normalization */
    row_moments *moments;      /* [rows] */
    float *normal, *d_normal;  /* [rows, width]: the output layer's input */
    float *logits;             /* [rows, VOCABULARY] */
    float *d_values;           /* [rows, width]: the gradient that is passed from block to block */
    transformer_scratch shared;
    float *transposed; /* laid out like the parameters */
} workspace;

static workspace lay_out(const gpt *self, arena *memory)
{
    size_t rows = self->chunk_sequences * self->embedding.sequence, cells = rows * self->embedding.width;
    workspace work;
    work.tokens = ARENA_TAKE(memory, uint32_t, rows);
    work.labels = ARENA_TAKE(memory, uint32_t, rows);
    work.blocks = ARENA_TAKE(memory, block_memory, self->layers + 1);
    for (size_t layer = 0; layer <= self->layers; layer++) {
        block_memory block = {ARENA_TAKE(memory, float, cells)};
        if (layer < self->layers)
            block.kept = transformer_take_activations(&self->blocks[layer], rows, memory);
        if (work.blocks)
            work.blocks[layer] = block;
    }
    work.moments = ARENA_TAKE(memory, row_moments, rows);
    work.normal = ARENA_TAKE(memory, float, cells);
    work.d_normal = ARENA_TAKE(memory, float, cells);
    work.logits = ARENA_TAKE(memory, float, VOCABULARY *rows);
    work.d_values = ARENA_TAKE(memory, float, cells);
    work.shared = transformer_take_scratch(self->blocks, rows, memory);
    work.transposed = ARENA_TAKE(memory, float, self->cells);
    return work;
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
    self->cells = self->last_norm.bias + width;
    arena measured = {0};
    lay_out(self, &measured);
    model->scratch_bytes = measured.end * sizeof(float);
    /* The output layer sees vectors of length sqrt(width), so the curvature grows with the width. */
    model->step = MIN(4 / (double)width, 0.1);
    if ((double)model->scratch_bytes > MOST_SCRATCH_BYTES)
        gradlab_refuse_model(model,
                             "this model needs %.1f GiB of working memory, and the limit is %.0f GiB; lower "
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

static workspace prepare(const gpt *self, const float *parameters, const gradlab_batch *batch)
{
    workspace work = lay_out(self, &(arena){batch->scratch});
    for (size_t layer = 0; layer < self->layers; layer++)
        transformer_transpose(&self->blocks[layer], parameters, work.transposed);
    dense_transpose(&self->head, parameters, work.transposed);
    return work;
}

/* Fills in the tokens and labels of the chunk that starts at that sample of the batch, and returns its rows.
 */
static size_t read_chunk(const gpt *self, const gradlab_batch *batch, size_t first, const workspace *work)
{
    size_t count = MIN(batch->count - first, self->chunk_sequences), sequence = self->embedding.sequence;
    for (size_t s = 0; s < count; s++) {
        const uint8_t *text = batch->samples->bytes + batch->indices[first + s] * sequence;
        for (size_t t = 0; t < sequence; t++) {
            work->tokens[s * sequence + t] = text[t];
            work->labels[s * sequence + t] = text[t + 1];
        }
    }
    return count * sequence;
}

/* From the tokens to the logits. */
static void forward(const gpt *self, const float *parameters, size_t rows, const workspace *work)
{
    const block_memory *at = work->blocks;
    embedding_forward(&self->embedding, parameters, rows, work->tokens, at[0].in);
    for (size_t layer = 0; layer < self->layers; layer++)
        transformer_forward(&self->blocks[layer], parameters, work->transposed, rows, at[layer].in,
                            at[layer + 1].in, at[layer].kept, work->shared);
    layer_norm_forward(&self->last_norm, parameters, rows, at[self->layers].in, work->normal, work->moments);
    dense_forward_transposed(&self->head, parameters, work->transposed, rows, work->normal, NULL,
                             work->logits);
}

/* From the gradient of the logits, which has taken their place, to the sink. `finished` is the batch if this
 * is its last chunk, and otherwise NULL. */
static void backward(const gpt *self, const float *parameters, size_t rows, const workspace *work,
                     gradient_sink sink, const gradlab_batch *finished)
{
    const block_memory *at = work->blocks;
    dense_backward(&self->head, parameters, rows, work->normal, work->logits, work->d_normal, sink);
    memset(work->d_values, 0, rows * self->embedding.width * sizeof(float));
    layer_norm_backward(&self->last_norm, parameters, rows, at[self->layers].in, work->moments,
                        work->d_normal, work->d_values, sink);
    for (size_t layer = self->layers; layer-- > 0;) {
        transformer_backward(&self->blocks[layer], parameters, rows, at[layer].in, work->d_values,
                             at[layer].kept, work->shared, sink);
        if (finished)
            gradlab_gradient_ready(finished, self->blocks[layer].attention_norm.weight);
    }
    embedding_backward(&self->embedding, rows, work->tokens, work->d_values, sink);
}

static void gradient(const void *constants, const void *parameters, const gradlab_batch *batch, void *cells)
{
    const gpt *self = constants;
    workspace work = prepare(self, parameters, batch);
    float weight = 1 / (float)(batch->count * self->embedding.sequence);
    for (size_t first = 0; first < batch->count; first += self->chunk_sequences) {
        size_t rows = read_chunk(self, batch, first, &work);
        forward(self, parameters, rows, &work);
        cross_entropy_backward(rows, VOCABULARY, work.logits, work.labels, weight);
        backward(self, parameters, rows, &work, (gradient_sink){cells, .scale = 1, .keep = first > 0},
                 first + self->chunk_sequences >= batch->count ? batch : NULL);
    }
    gradlab_gradient_ready(batch, 0);
}

static void evaluate(const void *constants, const void *parameters, const gradlab_batch *batch, double *sums)
{
    const gpt *self = constants;
    workspace work = prepare(self, parameters, batch);
    double sequence = (double)self->embedding.sequence;
    for (size_t first = 0; first < batch->count; first += self->chunk_sequences) {
        size_t rows = read_chunk(self, batch, first, &work);
        forward(self, parameters, rows, &work);
        cross_entropy_sums scored = cross_entropy_forward(rows, VOCABULARY, work.logits, work.labels);
        sums[0] += scored.loss / sequence;
        sums[1] += (double)scored.right / sequence;
    }
}

/* There is no preset weight decay: AdamW's usual 0.1 is a penalty under which SGD and Adam learn nothing. */
const gradlab_workload workload_gpt = {
    .about = {"gpt", "a transformer that predicts the next byte of a text", GRADLAB_FLAGS(flags, settings),
              .reads = "data test holdout output start evaluate-on",
              .presets = "method=gd optimizer=adamw beta2=0.95 batch=16 passes=1 evaluate-on=512"},
    .data = GRADLAB_WINDOWS,
    .window = window,
    .setup = setup,
    .initialize = initialize,
    .gradient = gradient,
    .evaluate = evaluate,
    .metrics = {"accuracy"},
};
