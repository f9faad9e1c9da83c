#include "model/safetensors.h"
#include "support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(tensor_list) tensors = tensor_list_of_one(GRADLAB_FLOATS, "w", 2, 3);
    gradlab_add_tensor(&tensors->model, (gradlab_tensor){.name = "b", .axes = 1, .shape = {2}}, 0);
    float cells[8], again[8];
    g_autoptr(GError) error = NULL;
    bool read = safetensors_read(fuzz_file(data, size), tensors, cells, &error);
    g_assert_true(read == !error);
    if (!read)
        return 0;
    g_autoptr(GString) file = g_string_new(NULL);
    safetensors_write(tensors, cells, NULL, file);
    g_assert_true(safetensors_read(fuzz_file((uint8_t *)file->str, file->len), tensors, again, NULL));
    g_assert_cmpmem(again, sizeof again, cells, sizeof cells);
    return 0;
}
