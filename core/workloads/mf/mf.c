/* The model of matrix factorization: where it starts, how good it is, and how it is written. */
#include "workloads/mf/mf.h"

#include "data/csv.h"

#include <math.h>

/* The penalty has the unit of a rating, so it follows their spread, to one digit. */
static double default_lambda(const dataset *data)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(digits, sizeof digits, "%.0e", ((const mf_data *)data)->deviation / 10);
    return g_ascii_strtod(digits, NULL);
}

static training_layout lay_out(const training_settings *settings, const dataset *data)
{
    uint32_t items = ((const mf_data *)data)->item_count;
    return (training_layout){.tables = {{"items", GRADLAB_FLOATS, items, settings->rank}},
                             .table_count = 1,
                             .cells = (size_t)items * settings->rank,
                             .flops_per_sample = MF_FLOPS_PER_FACTOR * settings->rank,
                             .local_bytes = data->items * settings->rank * sizeof(float)};
}

/* Around the best constant prediction, which the penalty pulls towards 0 by lambda. */
static void draw_factors(const training *run, bool of_item, uint32_t number, float *factors)
{
    const mf_data *data = mf_data_of(run);
    int rank = run->settings.rank;
    double centre = sqrt(fmax(fabs(data->mean) - run->settings.lambda, 0) / rank);
    if (of_item)
        centre = copysign(centre, data->mean);
    double width = sqrt(data->deviation / rank);
    random_stream stream = random_open(run->settings.seed, "factors", of_item, number);
    for (int k = 0; k < rank; k++)
        factors[k] = (float)(centre + width * (random_uniform(&stream) - 0.5));
}

static float *item_factors(const training *run, const training_state *state, size_t item)
{
    return (float *)state->model->tables->storage + item * run->settings.rank;
}

static void initialize(training *run)
{
    run->cell_distance = sqrt(run->data->blank_objective / run->settings.rank);
    for (uint32_t item = 0; item < mf_data_of(run)->item_count; item++)
        draw_factors(run, true, item, item_factors(run, run->start, item));
    const partition *shards = run->shards;
    size_t rank = run->settings.rank;
    for (int worker = 0; worker < shards->shards; worker++) {
        size_t first = shards->starts[worker], users = shards->starts[worker + 1] - first;
        float *factors = g_new(float, users *rank);
        for (size_t i = 0; i < users; i++)
            draw_factors(run, false, shards->order[first + i], factors + i * rank);
        training_state_set(run->start->locals, worker,
                           g_bytes_new_take(factors, users * rank * sizeof(float)));
    }
}

/* Where each user's factors are among the workers' locals. The caller frees the array. */
static const float **find_users(const training *run, const training_state *state)
{
    const partition *shards = run->shards;
    const float **users = g_new(const float *, run->data->items);
    for (int worker = 0; worker < shards->shards; worker++) {
        const float *factors = g_bytes_get_data(state->locals->pdata[worker], NULL);
        for (size_t i = shards->starts[worker]; i < shards->starts[worker + 1]; i++)
            users[shards->order[i]] = factors + (i - shards->starts[worker]) * run->settings.rank;
    }
    return users;
}

KERNEL static double rmse(const training *run, const training_state *state, mf_by_user rated, size_t count)
{
    g_autofree const float **users = find_users(run, state);
    const float *items = item_factors(run, state, 0);
    size_t rank = run->settings.rank;
    double squares = 0;
    for (size_t user = 0; user < run->data->items; user++)
        for (size_t i = rated.starts[user], end = i + rated.counts[user]; i < end; i++) {
            mf_prefetch(items + rated.entries[MIN(i + 2, count - 1)].item * rank, rank);
            double error = rated.entries[i].value -
                           mf_predict(users[user], items + rated.entries[i].item * rank, rank, NULL);
            squares += error * error;
        }
    return sqrt(squares / (double)count);
}

static double objective(const training *run, const training_state *state)
{
    return rmse(run, state, mf_data_of(run)->train, run->data->samples);
}

static void describe(const training *run, const training_state *state, json_t *row)
{
    const mf_data *data = mf_data_of(run);
    if (data->source->test_count)
        json_object_set_new(row, "test_rmse",
                            json_real(rmse(run, state, data->test, data->source->test_count)));
}

static void write_row(GString *csv, const char *kind, const char *id, const float *factors, int rank)
{
    g_string_append_printf(csv, "%s,", kind);
    csv_append_text(csv, id);
    for (int k = 0; k < rank; k++)
        g_string_append_printf(csv, ",%.9g", factors[k]);
    g_string_append_c(csv, '\n');
}

static void write_factors(const training *run, const training_state *state, GString *csv)
{
    const mf_data *data = mf_data_of(run);
    int rank = run->settings.rank;
    g_string_append(csv, "kind,id");
    for (int k = 1; k <= rank; k++)
        g_string_append_printf(csv, ",factor_%d", k);
    g_string_append_c(csv, '\n');
    g_autofree const float **users = find_users(run, state);
    for (uint32_t user = 0; user < data->base.items; user++)
        write_row(csv, "user", dictionary_text(data->source->users, user), users[user], rank);
    for (uint32_t item = 0; item < data->item_count; item++)
        write_row(csv, "item", dictionary_text(data->source->items, item), item_factors(run, state, item),
                  rank);
}

const workload workload_mf = {
    .about = {"mf", "matrix factorization of ratings by stochastic gradient descent",
              .reads = "data test header formula output lambda rank"},
    .method = "ps",
    .passes = 50,
    .lambda_for = default_lambda,
    .sums_safely = true,
    .load = mf_load,
    .lay_out = lay_out,
    .initialize = initialize,
    .open = mf_open,
    .close = mf_close,
    .begin_pass = mf_begin_pass,
    .fetch = mf_fetch,
    .train = mf_train,
    .save = mf_save,
    .objective = objective,
    .describe = describe,
    .write = write_factors,
};
