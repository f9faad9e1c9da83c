/* Starts from written factors, whichever workers now hold the users. */
#include "data/model_file.h"
#include "workloads/mf/mf.h"

#include <float.h>

enum { KIND, ID, FIRST_FACTOR };

typedef struct {
    const char *kind;
    const dictionary *ids;
    bool *seen;
    float *factors;
} side;

static bool take_row(const model_file *file, void *sides, GError **error)
{
    const side *users = sides,
               *own = g_ascii_strcasecmp(file->cells[KIND], users->kind) == 0 ? users : users + 1;
    if (g_ascii_strcasecmp(file->cells[KIND], own->kind) != 0)
        return input_fail(file->text, error, "the kind is 'user' or 'item', not '%.40s'", file->cells[KIND]);
    uint32_t number;
    if (!model_file_claim(file, ID, own->ids, own->kind, own->seen, &number, error))
        return false;
    size_t rank = file->layout->columns - FIRST_FACTOR;
    for (size_t k = 0; k < rank; k++) {
        double factor;
        if (!model_file_number(file, FIRST_FACTOR + k, FLT_MAX, &factor, error))
            return false;
        own->factors[number * rank + k] = (float)factor;
    }
    return true;
}

static void deal_users(training *run, const float *users, size_t rank)
{
    const partition *shards = run->shards;
    for (int worker = 0; worker < shards->shards; worker++) {
        size_t first = shards->starts[worker], count = shards->starts[worker + 1] - first;
        float *factors = g_new(float, count *rank);
        for (size_t i = 0; i < count; i++)
            memcpy(factors + i * rank, users + shards->order[first + i] * rank, rank * sizeof *factors);
        training_state_set(run->start->locals, worker,
                           g_bytes_new_take(factors, count * rank * sizeof *factors));
    }
}

bool mf_read(training *run, const char *path, GError **error)
{
    g_autoptr(model_file) file = model_file_open(path, MODEL_FACTORS, error);
    if (!file)
        return false;
    size_t rank = file->layout->columns - FIRST_FACTOR, needed = run->layout.tables[0].columns;
    if (rank != needed)
        return fail_input(error, "%s has %zu factors per row, but this run has --rank %zu; add --rank %zu",
                          path, rank, needed, rank);
    const mf_data *data = mf_data_of(run);
    g_autofree bool *seen = g_new0(bool, data->base.items + data->item_count);
    g_autofree float *users = g_new(float, data->base.items *rank);
    side sides[] = {
        {"user", data->source->users, seen, users},
        {"item", data->source->items, seen + data->base.items, (float *)run->start->model->tables->storage}};
    if (!model_file_read(file, take_row, sides, error))
        return false;
    for (const side *each = sides; each < sides + G_N_ELEMENTS(sides); each++)
        if (!model_file_check_complete(file, each->ids, each->kind, each->seen, error))
            return false;
    deal_users(run, users, rank);
    return true;
}
