#include "support/fuzz.h"
#include "support/paths.h"
#include "support/train.h"
#include "training/checkpoint.h"

#include <zlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static dataset *heart;
    g_autofree char *path = source_path("experiments/data/heart_scale");
    training_settings settings = train_defaults("logistic", "gd", (const char *[]){path, NULL});
    settings.local.step = 1;
    settings.stop.passes = 7;
    if (!heart)
        heart = train_load(&settings);

    /* A right checksum lets the search past it. */
    g_auto(wire_writer) file = {0};
    wire_put(&file, data, size - MIN(size, sizeof(uint32_t)));
    wire_put_u32(&file, crc32_z(0, file.data, file.size));
    g_autoptr(GBytes) contents = wire_finish(&file);
    g_autoptr(training) run = train_prepare(settings, heart);
    g_autoptr(GError) error = NULL;
    if (checkpoint_parse(run, "checkpoint", contents, &error))
        training_task(run);
    else
        g_assert_error(error, FAULT_DOMAIN, FAULT_INPUT);
    return 0;
}
