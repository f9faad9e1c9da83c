#include "model/safetensors.h"
#include "support/json.h"
#include "support/paths.h"
#include "support/refusal.h"
#include "support/whole_file.h"

static const float cells[] = {1, -2.5F, 0.15625F, 0x1p-24F, -0.0F, 49152, 3, -0x1p-14F};

static tensor_list *layer(gradlab_row_kind kind)
{
    tensor_list *tensors = tensor_list_of_one(kind, "w", 2, 3);
    gradlab_add_tensor(&tensors->model, (gradlab_tensor){.name = "b", .axes = 1, .shape = {2}}, 0);
    return tensors;
}

/* PyTorch wrote these files from `cells`, with "b" first and the types in their names. */
static void test_files_from_pytorch(void)
{
    g_autoptr(tensor_list) tensors = layer(GRADLAB_FLOATS);
    const char *names[] = {"tests/fuzz/safetensors/f16-f64", "tests/fuzz/safetensors/bf16-f32"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = source_path(names[i]);
        float read[G_N_ELEMENTS(cells)];
        g_assert_true(safetensors_read(path, tensors, read, NULL));
        g_assert_cmpmem(read, sizeof read, cells, sizeof cells);
    }
}

static char *store(const GString *file)
{
    char *path = scratch_path("model");
    g_assert_true(whole_file_write(path, file->str, file->len, NULL));
    return path;
}

static void test_writing(void)
{
    g_autoptr(tensor_list) floats = layer(GRADLAB_FLOATS), doubles = layer(GRADLAB_DOUBLES);
    g_autoptr(json_t) metadata = json_pack("{ss}", "classes", "abc"),
                      other = json_pack("{ss}", "classes", "ba");
    g_autoptr(GString) file = g_string_new(NULL);
    safetensors_write(floats, cells, metadata, file);
    const char header[] = "\x98\0\0\0\0\0\0\0{\"__metadata__\":{\"classes\":\"abc\"},"
                          "\"w\":{\"dtype\":\"F32\",\"shape\":[2,3],\"data_offsets\":[0,24]},"
                          "\"b\":{\"dtype\":\"F32\",\"shape\":[2],\"data_offsets\":[24,32]}}       ";
    g_assert_cmpmem(file->str, file->len - sizeof cells, header, 8 + 0x98);

    g_autofree char *path = store(file);
    double read[G_N_ELEMENTS(cells)];
    g_assert_true(safetensors_read_matching(path, doubles, metadata, read, NULL));
    for (size_t cell = 0; cell < G_N_ELEMENTS(cells); cell++)
        g_assert_cmpfloat(read[cell], ==, cells[cell]);
    GError *error = NULL;
    g_assert_false(safetensors_read_matching(path, doubles, other, read, &error));
    assert_refused(error, "classes = abc, but this run has ba");
}

#define TENSOR(name, type, shape, offsets)                                                                   \
    "'" name "':{'dtype':'" type "','shape':[" shape "],'data_offsets':[" offsets "]}"
#define W TENSOR("w", "F32", "2,3", "0,24")
#define B TENSOR("b", "F32", "2", "24,32")

static void test_refusals(void)
{
    const struct {
        const char *header;
        int cell_bytes, filling;
        const char *cause;
    } cases[] = {{"{" W "}", 24, 0, "has no tensor 'b'"},
                 {"{" TENSOR("w", "F32", "3,2", "0,24") "," B "}", 32, 0,
                  "'w' has the shape [3, 2], but this model's is [2, 3]"},
                 {"{" W "," B "," TENSOR("c", "F32", "1", "32,36") "}", 36, 0,
                  "the tensor 'c', which this model lacks"},
                 {"{" W "," TENSOR("b", "I32", "2", "24,32") "}", 32, 0, "'b' is of type I32"},
                 {"{" W "," TENSOR("b", "F32", "2", "24,30") "}", 32, 0, "do not span its 8 bytes"},
                 {"{" W "," TENSOR("b", "F32", "2", "20,28") "}", 32, 0, "'b' overlaps"},
                 {"{" W "," B "}", 31, 0, "ends inside tensor 'b'"},
                 {"{" W "," B "}", 33, 0, "goes on after"},
                 {"{" W "," B "}", 32, 0xff, "not finite"},
                 {"{" W ",'b':1}", 32, 0, "lacks its dtype"},
                 {"{" W, 32, 0, "header is damaged"},
                 {"", 32, 0, "is not a safetensors file"}};
    g_autoptr(tensor_list) tensors = layer(GRADLAB_FLOATS);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        uint64_t header_bytes = strlen(cases[i].header);
        g_autoptr(GString) file = g_string_new_len((char *)&header_bytes, sizeof header_bytes);
        g_strdelimit(g_string_append(file, cases[i].header)->str + sizeof header_bytes, "'", '"');
        for (int byte = 0; byte < cases[i].cell_bytes; byte++)
            g_string_append_c(file, (char)cases[i].filling);
        g_autofree char *path = store(file);
        GError *error = NULL;
        g_assert_false(safetensors_read(path, tensors, (float[G_N_ELEMENTS(cells)]){0}, &error));
        assert_refused(error, cases[i].cause);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/safetensors/files-from-pytorch", test_files_from_pytorch);
    g_test_add_func("/safetensors/writing", test_writing);
    g_test_add_func("/safetensors/refusals", test_refusals);
    return g_test_run();
}
