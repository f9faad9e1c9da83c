#include "workloads/glm/glm.h"

static dataset *load(const training_settings *settings, GError **error)
{
    return glm_load(settings, GLM_LOGISTIC, error);
}

static double accuracy(const examples *rows, const double *weights)
{
    size_t right = 0;
    for (size_t row = 0; row < rows->rows; row++)
        right += (glm_margin(rows, row, weights) > 0) == (rows->targets[row] > 0);
    return (double)right / (double)rows->rows;
}

static void describe(const training *run, const training_state *state, json_t *row)
{
    const examples *rows = glm_data_of(run)->plain_rows;
    g_autofree double *weights = glm_plain_weights(run, state);
    if (rows->test)
        json_object_set_new(row, "test_accuracy", json_real(accuracy(rows->test, weights)));
    if (rows->from_table)
        glm_describe_coefficients(run, state, row);
}

const workload workload_logistic = {
    .about = {"logistic", "two-class logistic regression with an L2 penalty", .reads = GLM_OPTIONS},
    .method = "ps",
    .lambda = 1e-4,
    .load = load,
    .describe = describe,
    GLM_WORKLOAD};
