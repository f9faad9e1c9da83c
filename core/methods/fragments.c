#include "methods/fragments.h"

static size_t row_cells(const gradlab_tensor *tensor)
{
    return tensor->count / tensor->shape[0];
}

size_t fragment_start(const tensor_list *model, int fragment, int fragments)
{
    size_t even = model->cells * fragment / fragments;
    const tensor_place *place = &model->places[model->count - 1];
    while (place->first_cell > even)
        place--;
    size_t row = row_cells(&place->tensor);
    return place->first_cell + (even - place->first_cell + row / 2) / row * row;
}

tensor_list *fragment_tensors(const tensor_list *model, size_t first_cell, size_t end_cell)
{
    tensor_list *part = tensor_list_new(model->model.kind);
    for (const tensor_place *place = model->places; place < model->places + model->count; place++) {
        size_t from = MAX(first_cell, place->first_cell);
        size_t to = MIN(end_cell, place->first_cell + place->tensor.count);
        if (from >= to)
            continue;
        gradlab_tensor rows = place->tensor;
        rows.shape[0] = (to - from) / row_cells(&place->tensor);
        gradlab_add_tensor(&part->model, rows,
                           place->backward_flops * ((double)(to - from) / (double)rows.count));
    }
    return part;
}
