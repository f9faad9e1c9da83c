/* Counts words in the servers' key-value store. The strategies send the same counts and differ in how many
 * round trips they wait for: one a word, one a distinct word, or none. */
#include "data/csv.h"
#include "data/dictionary.h"
#include "data/words.h"
#include "jobs/job.h"
#include "ps/worker.h"

enum { FLOPS_PER_WORD = 30 }; /* to find its end, hash it and count it */

static void *load(const job_settings *settings, G_GNUC_UNUSED GPtrArray *notes, GError **error)
{
    if (!settings->sources || !settings->sources[0]) {
        fail_input(error, "wordcount needs a text as --data");
        return NULL;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    uint64_t hash = 0;
    for (const char *const *source = settings->sources; *source; source++)
        if (!input_read_all(*source, text, &hash, error))
            return NULL;
    return g_string_free_to_bytes(g_steal_pointer(&text));
}

static size_t add(void *count, size_t size, const void *more, G_GNUC_UNUSED size_t more_size)
{
    *(uint64_t *)count += *(const uint64_t *)more;
    return size;
}

static double count_of(const gradlab_pair *pair)
{
    return (double)*(const uint64_t *)pair->value;
}

static uint64_t send_each_word(gradlab_worker *worker, words text)
{
    g_autoptr(GString) key = g_string_new(NULL);
    const uint64_t one = 1;
    uint64_t total = 0;
    size_t length;
    for (const char *word; (word = words_next(&text, &length)); total++) {
        g_string_append_len(g_string_truncate(key, 0), word, (gssize)length);
        gradlab_compute(worker, FLOPS_PER_WORD);
        gradlab_update_and_read(worker, key->str, &one, sizeof one, add);
    }
    return total;
}

static uint64_t send_counts(gradlab_worker *worker, words text, bool batched)
{
    g_autoptr(dictionary) seen = dictionary_new();
    g_autoptr(GArray) counts = g_array_new(false, true, sizeof(uint64_t));
    uint64_t total = 0;
    size_t length;
    for (const char *word; (word = words_next(&text, &length)); total++) {
        uint32_t number = dictionary_add(seen, word, length);
        if (number == counts->len)
            g_array_set_size(counts, number + 1);
        g_array_index(counts, uint64_t, number)++;
    }
    gradlab_compute(worker, FLOPS_PER_WORD * (double)total);

    g_autofree gradlab_pair *pairs = g_new(gradlab_pair, counts->len);
    for (guint i = 0; i < counts->len; i++) {
        pairs[i] =
            (gradlab_pair){dictionary_text(seen, i), &g_array_index(counts, uint64_t, i), sizeof(uint64_t)};
        if (!batched)
            gradlab_update_and_read(worker, pairs[i].key, pairs[i].value, pairs[i].size, add);
    }
    if (batched)
        gradlab_update_many(worker, pairs, counts->len, add);
    return total;
}

static void work(gradlab_worker *worker, const job_run *run)
{
    const job_settings *settings = run->settings;
    GBytes *all = (GBytes *)run->data;
    int index = gradlab_worker_index(worker);
    words text = words_share(g_bytes_get_data(all, NULL), g_bytes_get_size(all), index, settings->workers);
    uint64_t total = settings->strategy == WORDS_PER_WORD
                         ? send_each_word(worker, text)
                         : send_counts(worker, text, settings->strategy == WORDS_BATCHED);
    gradlab_barrier(worker);

    g_autoptr(GString) answer = g_string_new(index == 0 ? "word,count\n" : NULL);
    gradlab_pairs top = {0};
    if (index == 0)
        top = gradlab_read_top(worker, settings->top, count_of);
    for (size_t i = 0; i < top.count; i++) {
        csv_append_cell(answer, top.pairs[i].key);
        g_string_append_printf(answer, ",%" G_GUINT64_FORMAT "\n", *(const uint64_t *)top.pairs[i].value);
    }
    job_report(worker->net, run, (double)total, top.count, answer);
}

static void body(net *self, const job_run *run)
{
    g_autoptr(ps_model) no_tables = ps_model_new(NULL, 0);
    ps_config config = run->settings->servers;
    config.workers = run->settings->workers;
    config.initial = no_tables;
    config.functions = (gradlab_functions){.merges = {add}, .scores = {count_of}};
    g_autoptr(ps_machine) machine = ps_machine_new(&config, self);
    if (machine->client) {
        g_autoptr(gradlab_worker) worker = ps_worker_new(machine);
        work(worker, run);
        ps_worker_finish(worker);
    }
    ps_machine_serve(machine);
}

static int helpers(const job_settings *settings)
{
    ps_config config = settings->servers;
    config.workers = settings->workers;
    return ps_ranks(&config) - settings->workers;
}

static void assess(const job_run *run, json_t *row)
{
    double total = 0;
    for (int worker = 0; worker < run->settings->workers; worker++)
        total += run->loads[worker];
    json_object_set_new(row, "words", json_integer((json_int_t)total));
}

const job job_wordcount = {
    .about = {"wordcount", "count a text's words on the parameter server",
              .reads = "data servers strategy top"},
    .load = load,
    .unload = (GDestroyNotify)g_bytes_unref,
    .helpers = helpers,
    .body = body,
    .assess = assess,
};
