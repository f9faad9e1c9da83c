#include "workloads/glm/glm.h"

static dataset *load(const training_settings *settings, GError **error)
{
    return glm_load(settings, GLM_LOGISTIC, error);
}

static void describe(const training *run, const training_state *state, json_t *row)
{
    if (glm_data_of(run)->plain_rows->from_table)
        glm_describe_coefficients(run, state, row);
}

static const gradlab_flag flags[] = GLM_FLAGS("1e-4");

const gradlab_workload workload_logistic = {
    .about = {"logistic", "two-class logistic regression with an L2 penalty",
              GRADLAB_FLAGS(flags, glm_settings), .reads = GLM_OPTIONS, .presets = "method=ps"},
    .trainer = &(const trainer){.load = load, .describe = describe, GLM_TRAINER}};
