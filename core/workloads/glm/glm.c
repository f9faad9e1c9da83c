/* The data and the model of linear and logistic regression. */
#include "workloads/glm/glm.h"

#include "data/compaction.h"
#include "data/csv.h"
#include "workloads/examples_dataset.h"

static void free_data(dataset *self)
{
    g_ptr_array_unref(((glm_data *)self)->problems);
    examples_free(((glm_data *)self)->rows);
    g_clear_error(&((glm_data *)self)->dependence);
    g_free(((glm_data *)self)->full_cells);
    g_free(self->design);
    g_free(self);
}

static char *describe_design(const examples *rows)
{
    double target_sum = 0;
    for (size_t row = 0; row < rows->rows; row++)
        target_sum += rows->targets[row];
    g_autofree char *names = rows->from_table ? g_strjoinv(" + ", rows->names) : NULL;
    return g_strdup_printf("%s%s, for a target of mean %.9g", names ? names : "numbered",
                           rows->scales ? ", standardized" : "", target_sum / (double)rows->rows);
}

void glm_set_rows(glm_data *data, examples *rows)
{
    data->rows = rows;
    data->mean_norm = data->most_norm = 0;
    for (size_t row = 0; row < rows->rows; row++) {
        double norm = glm_row_norm(rows, row);
        data->mean_norm += norm / (double)rows->rows;
        data->most_norm = fmax(data->most_norm, norm);
    }
}

dataset *glm_load(const training_settings *settings, glm_loss loss, GError **error)
{
    const examples_request request = {.sources = settings->data.files,
                                      .test_source = settings->data.test,
                                      .formula = settings->data.formula,
                                      .header = settings->data.header,
                                      .holdout = settings->data.holdout,
                                      .purpose =
                                          loss == GLM_SQUARES ? EXAMPLES_REGRESSION : EXAMPLES_TWO_CLASSES};
    g_autoptr(examples) rows = examples_read(&request, error);
    if (!rows)
        return NULL;
    uint32_t full_features = rows->features, *full_cells = examples_compact(rows);
    if (settings->data.standardize == STANDARDIZE_YES ||
        (settings->data.standardize == STANDARDIZE_AUTO && rows->from_table))
        examples_standardize(rows);
    glm_data *data = g_new(glm_data, 1);
    *data = (glm_data){.base = examples_dataset(rows, describe_design(rows), free_data),
                       .loss = loss,
                       .penalty_norm = 1,
                       .plain_rows = rows,
                       .full_cells = full_cells,
                       .full_features = full_features,
                       .problems = g_ptr_array_new_with_free_func(glm_problem_free)};
    glm_set_rows(data, g_steal_pointer(&rows));
    return &data->base;
}

enum { TEST_LOSS, TEST_SCORE };

training_layout glm_lay_out(G_GNUC_UNUSED const training_settings *settings, const dataset *data)
{
    const glm_data *own = (const glm_data *)data;
    const examples *rows = own->rows;
    training_layout layout = {.tables = {training_square_table("weights", GRADLAB_DOUBLES, rows->features)},
                              .full_table =
                                  training_square_table("weights", GRADLAB_DOUBLES, own->full_features),
                              .full_cells = own->full_cells,
                              .full_count = own->full_features,
                              .table_count = 1,
                              .cells = rows->features,
                              .flops_per_sample = 4 * (double)rows->offsets[rows->rows] / (double)rows->rows,
                              .sure_flops_per_sample = 4,
                              .thread_flops = 2e5};
    if (own->plain_rows->test) {
        layout.metrics[TEST_LOSS] = "test_loss";
        layout.metrics[TEST_SCORE] = own->loss == GLM_SQUARES ? "test_rmse" : "test_accuracy";
    }
    return layout;
}

double glm_mean_loss(glm_loss loss, const examples *rows, const double *weights)
{
    /* ln(1 + e^z) = max(z, 0) + ln(1 + e^-|z|). Those factors are at most 2, so many can share one logarithm.
     * Their product is kept less 1, which leaves a small loss all its digits. */
    double sum = 0, excess = 0;
    for (size_t row = 0; row < rows->rows; row++) {
        double margin = glm_margin(rows, row, weights), target = rows->targets[row];
        if (loss == GLM_SQUARES) {
            sum += (margin - target) * (margin - target);
            continue;
        }
        sum += MAX(0, -target * margin);
        excess += (1 + excess) * exp(-fabs(margin));
        if (excess > 1e300) {
            sum += log1p(excess);
            excess = 0;
        }
    }
    return (sum + log1p(excess)) / (double)rows->rows;
}

double glm_value(const glm_data *data, double lambda, const double *weights)
{
    double penalty = lambda > 0 ? basis_penalty(data->base.basis, data->rows, weights, 0, NULL) : 0;
    return glm_mean_loss(data->loss, data->rows, weights) + lambda / 2 * penalty;
}

double glm_objective(const training *run, const training_state *state, G_GNUC_UNUSED double *metrics)
{
    return glm_value(glm_data_of(run), glm_settings_of(&run->settings)->lambda, glm_weights(state));
}

double *glm_plain_weights(const training *run, const training_state *state)
{
    double *weights = g_memdup2(glm_weights(state), run->layout.cells * sizeof *weights);
    if (run->data->basis)
        basis_to_weights(run->data->basis, glm_weights(state), weights);
    return weights;
}

static double accuracy(const examples *rows, const double *weights)
{
    size_t right = 0;
    for (size_t row = 0; row < rows->rows; row++)
        right += (glm_margin(rows, row, weights) > 0) == (rows->targets[row] > 0);
    return (double)right / (double)rows->rows;
}

void glm_test(const training *run, const training_state *state, G_GNUC_UNUSED bool whole, double *metrics)
{
    const glm_data *data = glm_data_of(run);
    const examples *rows = data->plain_rows->test;
    if (!rows)
        return;
    g_autofree double *weights = glm_plain_weights(run, state);
    metrics[TEST_LOSS] = glm_mean_loss(data->loss, rows, weights);
    metrics[TEST_SCORE] = data->loss == GLM_SQUARES ? sqrt(metrics[TEST_LOSS]) : accuracy(rows, weights);
}

double *glm_coefficients(const training *run, const training_state *state)
{
    g_autofree double *weights = glm_plain_weights(run, state);
    double *coefficients = g_new(double, run->layout.cells);
    examples_coefficients(glm_data_of(run)->plain_rows, weights, coefficients);
    return coefficients;
}

/* In long doubles, so that terms which nearly cancel lose less here than their coefficients already have. */
double glm_written_objective(const training *run, const training_state *state)
{
    const examples *rows = glm_data_of(run)->plain_rows;
    g_autofree double *coefficients = glm_coefficients(run, state);
    g_autofree long double *weights = g_new(long double, rows->features);
    long double losses = 0, penalty = 0;
    for (uint32_t feature = 0; feature < rows->features; feature++) {
        long double coefficient = coefficients[feature];
        weights[feature] = rows->scales ? coefficient * rows->scales[feature] : coefficient;
        if (rows->scales && rows->intercept)
            weights[0] += coefficient * rows->means[feature];
        if (feature >= rows->intercept)
            penalty += weights[feature] * weights[feature];
    }
    for (size_t row = 0; row < rows->rows; row++) {
        long double margin = 0, target = rows->targets[row];
        for (size_t entry = rows->offsets[row]; entry < rows->offsets[row + 1]; entry++)
            margin += weights[rows->columns[entry]] * rows->values[entry];
        losses += glm_data_of(run)->loss == GLM_SQUARES
                      ? (margin - target) * (margin - target)
                      : MAX(0, -target * margin) + log1p(exp(-fabs((double)margin)));
    }
    return (double)(losses / rows->rows + glm_settings_of(&run->settings)->lambda / 2 * penalty);
}

void glm_describe_coefficients(const training *run, const training_state *state, json_t *row)
{
    const examples *rows = glm_data_of(run)->plain_rows;
    g_autofree double *coefficients = glm_coefficients(run, state);
    json_t *named = json_object();
    for (uint32_t feature = 0; feature < rows->features; feature++) {
        g_autofree char *name = examples_name(rows, feature);
        json_object_set_new(named, name, json_real(coefficients[feature]));
    }
    json_object_set_new(row, "coefficients", named);
}

void glm_write(const training *run, const training_state *state, GString *csv)
{
    const examples *rows = glm_data_of(run)->plain_rows;
    g_autofree double *coefficients = glm_coefficients(run, state);
    g_string_append(csv, "term,coefficient\n");
    for (uint32_t feature = 0; feature < rows->features; feature++) {
        g_autofree char *name = examples_name(rows, feature);
        csv_append_text(csv, name);
        g_string_append_printf(csv, ",%.17g\n", coefficients[feature]);
    }
}
