/* The tensors of a dense model. They have one precision and lie one after the other, so the model is also one
 * vector, which is what a method exchanges and a server holds. */
#pragma once

#include "gradlab/workload.h"
#include "support/fail.h"

typedef struct {
    gradlab_tensor tensor; /* without cells */
    size_t first_cell;
    double backward_flops; /* per sample; see gradlab_add_tensor */
} tensor_place;

typedef struct {
    gradlab_model model; /* first, since a workload's `setup` is handed this */
    size_t cells;
    int count;
    tensor_place *places;
    GError *refusal;
} tensor_list;

enum { TENSORS_MOST_CELLS = 1 << 30 };

/* Without tensors. */
tensor_list *tensor_list_new(gradlab_row_kind kind);
/* With one: a vector if `columns` is 0, and otherwise a matrix. */
tensor_list *tensor_list_of_one(gradlab_row_kind kind, const char *name, size_t rows, size_t columns);
void tensor_list_free(tensor_list *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tensor_list, tensor_list_free)

static inline size_t tensor_list_bytes(const tensor_list *self)
{
    return self->cells * gradlab_cell_bytes(self->model.kind);
}

/* The view of one tensor in a model's cells, which may be NULL. */
static inline gradlab_tensor tensor_list_view(const tensor_list *self, int index, void *cells)
{
    gradlab_tensor view = self->places[index].tensor;
    view.cells =
        cells ? (char *)cells + self->places[index].first_cell * gradlab_cell_bytes(view.kind) : NULL;
    return view;
}

static inline gradlab_tensor tensor_vector(void *cells, gradlab_row_kind kind, size_t count)
{
    return (gradlab_tensor){cells, kind, count, "model", 1, {count}};
}

/* Some of a tensor's cells, as a vector. */
static inline gradlab_tensor tensor_slice(const gradlab_tensor *whole, size_t first, size_t count)
{
    char *cells = whole->cells ? (char *)whole->cells + first * gradlab_cell_bytes(whole->kind) : NULL;
    return tensor_vector(cells, whole->kind, count);
}

/* The view of them all as one vector. */
static inline gradlab_tensor tensor_list_whole(const tensor_list *self, void *cells)
{
    return tensor_vector(cells, self->model.kind, self->cells);
}

/* Per sample, for the backward pass of all tensors. */
double tensor_list_backward_flops(const tensor_list *self);
