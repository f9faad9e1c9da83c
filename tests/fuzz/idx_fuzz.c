#include "data/samples.h"
#include "support/fuzz.h"
#include "support/paths.h"

#include <stdio.h>

static void visit(const gradlab_samples *samples)
{
    /* A short LIBSVM file may name a large index. */
    if (samples->offsets)
        return;
    g_autofree float *row = g_new(float, samples->features);
    for (uint32_t sample = 0; sample < samples->count; sample++) {
        gradlab_gather(samples, &sample, 1, row);
        g_assert_true(!samples->targets || samples->targets[sample] < samples->classes);
    }
}

/* The first byte is the size of the labels' file, which follows it. The rest is the images' file. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0 || data[0] >= size)
        return 0;
    g_autofree char *labels = scratch_path("labels");
    remove(labels);
    g_file_set_contents_full(labels, (const char *)data + 1, data[0], G_FILE_SET_CONTENTS_NONE, 0600, NULL);
    const char *const sources[] = {fuzz_file(data + 1 + data[0], size - 1 - data[0]), NULL};
    const samples_request requests[] = {
        {sources, sources[0], labels, labels},
        {sources, .labels = labels, .standardize = SAMPLES_STANDARDIZE_ALL, .holdout = 0.3},
        {sources, .holdout = 0.3, .kind = GRADLAB_WINDOWS, .window = 5}};
    for (size_t i = 0; i < G_N_ELEMENTS(requests); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(sample_set) read = samples_read(&requests[i], &error);
        g_assert_true(!read != !error);
        if (read) {
            visit(&read->training);
            visit(&read->test);
        }
    }
    return 0;
}
