/* Lists, ranges and units of every numeric kind. Whatever is accepted must survive being written out. */
#include "lab/store/row.h"
#include "lab/values.h"
#include "support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    g_autoptr(json_t) setting = json_string_nocheck(text);
    for (option of = {.specials = {{"off", 0}}}; option_is_numeric(&of); of.kind++) {
        g_autoptr(json_t) values = values_expand(&of, NULL, setting, NULL);
        for (size_t i = 0; i < MIN(json_array_size(values), 20); i++) {
            const char *each = json_string_value(json_array_get(values, i));
            double value, again;
            if (!option_store(&of, NULL, each, &(max_align_t){0}, NULL) ||
                !units_parse(each, option_unit(&of), &value, NULL))
                continue;
            g_autofree char *exact = units_exact(value, option_unit(&of));
            g_assert_true(units_parse(exact, option_unit(&of), &again, NULL) && again == value);
        }
    }
    return 0;
}
