#include "training/training.h"

static GPtrArray *empty_entries(int count)
{
    GPtrArray *entries = g_ptr_array_new_full(count, (GDestroyNotify)g_bytes_unref);
    g_autoptr(GBytes) empty = g_bytes_new(NULL, 0);
    for (int i = 0; i < count; i++)
        g_ptr_array_add(entries, g_bytes_ref(empty));
    return entries;
}

training_state *training_state_new(ps_model *model, int shards, int reporters)
{
    training_state *state = g_new(training_state, 1);
    *state = (training_state){.model = model,
                              .locals = empty_entries(shards),
                              .memories = empty_entries(reporters),
                              .curve = g_array_new(false, false, sizeof(training_point))};
    return state;
}

static void *share_bytes(const void *bytes, G_GNUC_UNUSED void *unused)
{
    return g_bytes_ref((GBytes *)bytes);
}

training_state *training_state_copy(const training_state *state)
{
    training_state *copy = g_memdup2(state, sizeof *state);
    copy->model = ps_model_copy(state->model, 0, 1);
    copy->previous = state->previous ? ps_model_copy(state->previous, 0, 1) : NULL;
    copy->locals = g_ptr_array_copy(state->locals, share_bytes, NULL);
    copy->memories = g_ptr_array_copy(state->memories, share_bytes, NULL);
    copy->curve = g_array_copy(state->curve);
    return copy;
}

void training_state_free(training_state *state)
{
    ps_model_free(state->model);
    ps_model_free(state->previous);
    g_ptr_array_unref(state->locals);
    g_ptr_array_unref(state->memories);
    g_array_unref(state->curve);
    g_free(state);
}

void training_state_set(GPtrArray *per_worker, int worker, GBytes *bytes)
{
    g_bytes_unref(per_worker->pdata[worker]);
    per_worker->pdata[worker] = bytes;
}

gradlab_state *training_resume_state(const training *run, int reporter)
{
    gradlab_state *state = state_new();
    bool whole = state_read(state, wire_open(run->start->memories->pdata[reporter]));
    g_assert(whole);
    return state;
}
