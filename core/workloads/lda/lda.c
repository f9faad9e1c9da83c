/* The data and the model of LDA. */
#include "workloads/lda/lda.h"

enum { MOST_COUNT = 1 << 24 }; /* the last whole number from which a float can count down by ones */

static void free_data(dataset *self)
{
    corpus_free(((lda_data *)self)->text);
    g_free(((lda_data *)self)->lengths);
    g_free(self);
}

/* All tokens of a word, or of a document, may come to share one topic. */
static bool check_counts(const corpus *text, GError **error)
{
    g_autofree uint32_t *counts = g_new0(uint32_t, text->words);
    for (size_t token = 0; token < text->starts[text->documents]; token++)
        counts[text->tokens[token]]++;
    for (uint32_t word = 0; word < text->words; word++)
        if (counts[word] > MOST_COUNT) {
            g_autofree char *spelling = corpus_word(text, word);
            return fail_input(error, "the word '%s' occurs %u times, and counts are exact only up to %d",
                              spelling, counts[word], MOST_COUNT);
        }
    for (size_t document = 0; document < text->documents; document++)
        if (text->starts[document + 1] - text->starts[document] > MOST_COUNT)
            return fail_input(error, "a document has %zu tokens, and counts are exact only up to %d",
                              text->starts[document + 1] - text->starts[document], MOST_COUNT);
    return true;
}

static dataset *load(const training_settings *settings, GError **error)
{
    g_autoptr(corpus) text = corpus_read(settings->data.files, lda_settings_of(settings)->vocabulary, error);
    if (!text || !check_counts(text, error))
        return NULL;
    uint32_t *lengths = g_new(uint32_t, text->documents);
    for (size_t document = 0; document < text->documents; document++)
        lengths[document] = text->starts[document + 1] - text->starts[document];
    lda_data *data = g_new(lda_data, 1);
    *data = (lda_data){.base = {.samples = text->starts[text->documents],
                                .items = text->documents,
                                .item_samples = lengths,
                                .files = text->files,
                                .file_starts = text->file_starts,
                                .notes = text->notes,
                                .companions = data->companions,
                                .hash = text->hash,
                                .free = free_data},
                       .lengths = lengths,
                       .companions = {text->found_vocabulary}};
    data->text = g_steal_pointer(&text);
    return &data->base;
}

static bool check(const training_settings *settings, G_GNUC_UNUSED const dataset *data, GError **error)
{
    if (settings->local.step != 0 || settings->local.schedule != SCHEDULE_CONSTANT || settings->local.warmup)
        return fail_input(
            error, "lda samples topics and takes no steps, so it has no --step, --schedule or --warmup");
    if (!ps_rule_sums(&settings->servers.rule))
        return fail_input(error, "lda's updates are counts, which servers must sum and not pass through %s",
                          ((const member *)settings->servers.rule.member)->name);
    return true;
}

static training_layout lay_out(const training_settings *settings, const dataset *data)
{
    uint32_t words = ((const lda_data *)data)->text->words;
    return (training_layout){
        .tables = {[LDA_WORDS] = {"words", GRADLAB_SPARSE, words, lda_settings_of(settings)->topics},
                   [LDA_TOTALS] = {"totals", GRADLAB_DOUBLES, 1, lda_settings_of(settings)->topics}},
        .table_count = 2,
        .flops_per_sample = 30 + 6 * sqrt(lda_settings_of(settings)->topics)};
}

/* A document's first topics do not depend on which worker has it. */
static void initialize(training *run)
{
    const corpus *text = lda_data_of(run)->text;
    const partition *shards = run->shards;
    for (int worker = 0; worker < shards->shards; worker++) {
        lda_topic *topics = g_new(lda_topic, run->shard_samples[worker]), *next = topics;
        for (size_t i = shards->starts[worker]; i < shards->starts[worker + 1]; i++) {
            uint32_t document = shards->order[i];
            random_stream stream = random_open(run->settings.seed, "first topics", 0, document);
            for (size_t token = text->starts[document]; token < text->starts[document + 1]; token++) {
                lda_topic topic = *next++ = random_below(&stream, lda_settings_of(&run->settings)->topics);
                ps_sparse.inc(ps_model_row(run->start->model, text->tokens[token]), topic, 1);
                lda_totals(run->start->model)[topic]++;
            }
        }
        training_state_set(run->start->locals, worker,
                           g_bytes_new_take(topics, run->shard_samples[worker] * sizeof *topics));
    }
}

static void describe(const training *run, G_GNUC_UNUSED const training_state *state, json_t *row)
{
    const corpus *text = lda_data_of(run)->text;
    json_object_set_new(row, "documents", json_integer((json_int_t)text->documents));
    json_object_set_new(row, "words", json_integer(text->words));
}

static const gradlab_flag flags[] = {
    {"vocabulary", GRADLAB_FILE, offsetof(lda_settings, vocabulary),
     "a word a line, for a corpus of numbers; by default one that lies beside it", .shapes_data = true},
    {"topics", GRADLAB_INTEGER, offsetof(lda_settings, topics), "topics to learn", .preset = "20", .least = 1,
     .most = UINT16_MAX},
    {"alpha", GRADLAB_NUMBER, offsetof(lda_settings, alpha), "the prior weight of each topic in a document",
     .preset = "0.1", .least = 1e-6, .most = 1e6},
    {"beta", GRADLAB_NUMBER, offsetof(lda_settings, beta), "the prior weight of each word in a topic",
     .preset = "0.01", .least = 1e-6, .most = 1e6},
    {0}};

const gradlab_workload workload_lda = {.about = {"lda", "topics of documents, by collapsed Gibbs sampling",
                                                 GRADLAB_FLAGS(flags, lda_settings), .reads = "data output",
                                                 .presets = "method=ps passes=200"},
                                       .trainer = &(const trainer){.sums_safely = true,
                                                                   .load = load,
                                                                   .check = check,
                                                                   .lay_out = lay_out,
                                                                   .initialize = initialize,
                                                                   .open = lda_open,
                                                                   .close = lda_close,
                                                                   .begin_pass = lda_begin_pass,
                                                                   .fetch = lda_fetch,
                                                                   .train = lda_train,
                                                                   .save = lda_save,
                                                                   .objective = lda_objective,
                                                                   .describe = describe,
                                                                   .write = lda_write}};
