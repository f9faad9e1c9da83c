#include "model/tensors.h"

#include "support/simd.h"

#include <math.h>

tensor_list *tensor_list_new(gradlab_row_kind kind)
{
    return g_memdup2(&(tensor_list){.model = {.kind = kind, .step = 0.1}}, sizeof(tensor_list));
}

tensor_list *tensor_list_of_one(gradlab_row_kind kind, const char *name, size_t rows, size_t columns)
{
    tensor_list *self = tensor_list_new(kind);
    self->cells = rows * MAX(columns, 1);
    self->count = 1;
    self->places = g_new(tensor_place, 1);
    *self->places = (tensor_place){{NULL, kind, self->cells, name, columns ? 2 : 1, {rows, columns}}};
    return self;
}

void tensor_list_free(tensor_list *self)
{
    g_clear_error(&self->refusal);
    g_free(self->places);
    g_free(self);
}

double tensor_list_backward_flops(const tensor_list *self)
{
    double flops = 0;
    for (int i = 0; i < self->count; i++)
        flops += self->places[i].backward_flops;
    return flops;
}

void gradlab_refuse_model(gradlab_model *model, const char *format, ...)
{
    misuse_if_null(model);
    misuse_if_null(format);
    tensor_list *self = (tensor_list *)model;
    va_list arguments;
    va_start(arguments, format);
    if (!self->refusal)
        self->refusal = g_error_new_valist(FAULT_DOMAIN, FAULT_INPUT, format, arguments);
    va_end(arguments);
}

size_t gradlab_add_tensor(gradlab_model *model, gradlab_tensor tensor, double backward_flops)
{
    misuse_if_null(model);
    tensor_list *self = (tensor_list *)model;
    if (!tensor.name || tensor.axes < 1 || tensor.axes > GRADLAB_MOST_AXES)
        misuse("needs a tensor with a name and 1 to %d axes", GRADLAB_MOST_AXES);
    if (model->kind > GRADLAB_FLOATS || (self->count && self->places->tensor.kind != model->kind))
        misuse("needs the model's kind to be GRADLAB_FLOATS or GRADLAB_DOUBLES, set before the first tensor");
    if (!(backward_flops >= 0 && backward_flops < INFINITY))
        misuse("was given %g flops for '%s'", backward_flops, tensor.name);
    if (self->refusal)
        return 0;
    /* Interned, so that a name may be made in a buffer. */
    tensor.name = g_intern_string(tensor.name);
    for (int i = 0; i < self->count; i++)
        if (self->places[i].tensor.name == tensor.name)
            misuse("was given a second tensor named '%s'", tensor.name);
    double count = 1;
    for (int axis = 0; axis < tensor.axes; axis++)
        count *= (double)tensor.shape[axis];
    if (count == 0)
        misuse("was given an axis of length 0 for '%s'", tensor.name);
    if ((double)self->cells + count > TENSORS_MOST_CELLS) {
        gradlab_refuse_model(model, "with the %.0f parameters of %s this model passes the limit of %d", count,
                             tensor.name, TENSORS_MOST_CELLS);
        return 0;
    }
    tensor.cells = NULL;
    tensor.kind = model->kind;
    tensor.count = (size_t)count;
    self->places = g_renew(tensor_place, self->places, self->count + 1);
    self->places[self->count] = (tensor_place){tensor, self->cells, backward_flops};
    self->cells += tensor.count;
    return self->places[self->count++].first_cell;
}

static bool are_alike(const gradlab_tensor *a, const gradlab_tensor *b)
{
    return a && b && a->kind == b->kind && a->count == b->count && (!a->count || (a->cells && b->cells));
}

KERNEL void gradlab_add(const gradlab_tensor *to, double weight, const gradlab_tensor *from)
{
    if (!are_alike(to, from))
        misuse("needs two tensors with cells, of the same kind and count");
    GRADLAB_WITH_REAL(to->kind, real *sums = to->cells, factor = (real)weight;
                      const real *terms = from->cells; size_t count = to->count;
                      _Pragma("omp simd") for (size_t i = 0; i < count; i++) sums[i] += factor * terms[i];);
}

KERNEL void gradlab_assign(const gradlab_tensor *to, double weight, const gradlab_tensor *from)
{
    if (!are_alike(to, from))
        misuse("needs two tensors with cells, of the same kind and count");
    GRADLAB_WITH_REAL(to->kind, real *cells = to->cells, factor = (real)weight;
                      const real *given = from->cells; size_t count = to->count;
                      _Pragma("omp simd") for (size_t i = 0; i < count; i++) cells[i] = factor * given[i];);
}
