/* Experiment files, as far as their trials' parsed settings. Nothing is loaded or run. */
#include "lab/sweep/experiment.h"
#include "lab/trial.h"
#include "simgrid/simgrid.h"
#include "support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(experiment) read = experiment_read(fuzz_file(data, size), NULL);
    if (!read)
        return 0;
    g_autoptr(lab) in = lab_new(&simgrid_cluster);
    g_autoptr(GPtrArray) known = g_ptr_array_new_null_terminated(1, NULL, true);
    for (const member *const *each = studies.members; *each; each++)
        g_ptr_array_add(known, (void *)*each);
    g_autoptr(plan) runs = experiment_plan(read, in, known, NULL, NULL);
    if (!runs)
        return 0;
    runs->output_folder = "out";
    json_decref(experiment_describe(read, runs, NULL));
    if (trial_parse(runs->trials->pdata[0], NULL))
        json_decref(trial_fields(runs->trials->pdata[0]));
    return 0;
}
