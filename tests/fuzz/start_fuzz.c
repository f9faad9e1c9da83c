#include "support/fuzz.h"
#include "support/train.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const problems[][3] = {
        {"linear", "generated:regression,rows=20,features=2"},
        {"mf", "generated:ratings,rows=20,users=2,items=2", "rank=2"},
        {"kan", "generated:regression,rows=20,features=1", "shape=2x1 nodes=2x2"}};
    static dataset *loaded[G_N_ELEMENTS(problems)];
    const char *path = fuzz_file(data, size);
    for (size_t i = 0; i < G_N_ELEMENTS(problems); i++) {
        training_settings settings =
            train_defaults(problems[i][0], NULL, (const char *[]){problems[i][1], NULL});
        if (problems[i][2])
            train_assign(&settings.workload, "%s", problems[i][2]);
        if (!loaded[i])
            loaded[i] = train_load(&settings);
        g_autoptr(training) run = train_prepare(settings, loaded[i]);
        g_autoptr(GError) error = NULL;
        if (trainer_of(&settings)->read(run, path, &error))
            training_task(run);
        else
            g_assert_error(error, FAULT_DOMAIN, FAULT_INPUT);
    }
    return 0;
}
