#include "data/examples.h"
#include "support/fuzz.h"

/* A short file may name a large index, and a pass over the features would then only slow the search. */
enum { MOST_FEATURES = 2000 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = fuzz_file(data, size);
    g_autoptr(GError) error = NULL;
    g_autoptr(examples) rows =
        examples_read(&(examples_request){(const char *[]){path, NULL}, size % 2 ? path : NULL,
                                          .purpose = size / 2 % 4, .holdout = size % 6 ? 0 : 0.3},
                      &error);
    g_assert_true(!rows != !error);
    if (!rows || rows->features > MOST_FEATURES)
        return 0;
    for (size_t row = 0; row < rows->rows; row++)
        for (size_t entry = rows->offsets[row]; entry < rows->offsets[row + 1]; entry++) {
            g_assert_cmpuint(rows->columns[entry], <, rows->features);
            g_assert_true(entry == rows->offsets[row] || rows->columns[entry - 1] < rows->columns[entry]);
        }
    examples_check_independent(rows, NULL);
    examples_standardize(rows);
    return 0;
}
