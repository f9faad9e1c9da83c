#include "calibration/network.h"
#include "lab/store/row.h"
#include "support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(input) text = input_open(fuzz_file(data, size), &error);
    g_autoptr(GPtrArray) benchmarks = benchmarks_new(), notes = g_ptr_array_new_with_free_func(g_free);
    bool read = text && benchmarks_read(benchmarks, text, &(benchmark_hints){0}, notes, &error);
    g_autoptr(evidence) given =
        read ? evidence_new(benchmarks, NULL, (evidence_settings){size % 2 ? 2 : 0}, &error) : NULL;
    g_autoptr(stage_cache) cache = stage_cache_new();
    g_autofree network *fitted = given ? network_fit(given, HOLD_NOTHING, cache, &error) : NULL;
    g_autoptr(json_t) platform = fitted ? network_document(fitted, given) : NULL;
    g_assert_true(!platform != !error);
    /* A piece with a number that is not finite would be null. */
    const json_t *pieces = json_object_get(platform, given && given->in_one_node ? "inner_pieces" : "pieces");
    g_assert_true(!platform || json_array_size(pieces) > 0);
    for (size_t i = 0; i < json_array_size(pieces); i++)
        g_assert_cmpfloat(row_number(json_array_get(pieces, i), "latency_s"), >=, 0);
    return 0;
}
