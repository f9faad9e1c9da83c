/* Starts from the coefficients that glm_write wrote. */
#include "data/model_file.h"
#include "workloads/glm/glm.h"

#include <float.h>

enum { TERM, COEFFICIENT };

typedef struct {
    const dictionary *names;
    bool *seen;
    double *coefficients;
} terms;

static bool take_term(const model_file *file, void *context, GError **error)
{
    terms *self = context;
    uint32_t feature;
    return model_file_claim(file, TERM, self->names, "term", self->seen, &feature, error) &&
           model_file_number(file, COEFFICIENT, DBL_MAX, &self->coefficients[feature], error);
}

bool glm_read(training *run, const char *path, GError **error)
{
    g_autoptr(model_file) file = model_file_open(path, MODEL_COEFFICIENTS, error);
    if (!file)
        return false;
    const examples *rows = glm_data_of(run)->plain_rows;
    g_autoptr(dictionary) names = examples_names(rows);
    g_autofree bool *seen = g_new0(bool, rows->features);
    g_autofree double *coefficients = g_new(double, rows->features);
    if (!model_file_read(file, take_term, &(terms){names, seen, coefficients}, error) ||
        !model_file_check_complete(file, names, "term", seen, error))
        return false;
    double *weights = (double *)run->start->model->tables->storage;
    examples_weights(rows, coefficients, weights);
    if (run->data->basis)
        basis_from_weights(run->data->basis, weights, weights);
    return true;
}
