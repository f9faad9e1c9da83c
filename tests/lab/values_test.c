#include "lab/store/row.h"
#include "lab/values.h"
#include "support/random.h"

#include <math.h>
#include <string.h>

static void test_units(void)
{
    static const struct {
        const char *text;
        unit kind;
        double value;
    } cases[] = {
        {"100us", UNIT_SECONDS, 1e-4},
        {"0.1ms", UNIT_SECONDS, 1e-4},
        {"0", UNIT_SECONDS, 0},
        {"1Gbps", UNIT_BYTES_PER_SECOND, 125e6},
        {"1Gbit/s", UNIT_BYTES_PER_SECOND, 125e6},
        {"125MBps", UNIT_BYTES_PER_SECOND, 125e6},
        {"125 MB/s", UNIT_BYTES_PER_SECOND, 125e6},
        {"1MB", UNIT_BYTES, 1e6},
        {"1MiB", UNIT_BYTES, 1048576},
        {"4096", UNIT_BYTES, 4096},
        {"10Gf", UNIT_FLOPS, 1e10},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        double value;
        g_assert_true(units_parse(cases[i].text, cases[i].kind, &value, NULL));
        g_assert_cmpfloat(value, ==, cases[i].value);
    }
}

static void test_exact_text_reads_back(void)
{
    random_stream stream = random_open(1, "units", 0, 0);
    for (int i = 0; i < 5000; i++) {
        unit kind = random_below(&stream, UNIT_FLOPS + 1);
        double value = pow(10, 27 * random_uniform(&stream) - 12), read;
        value = kind == UNIT_BYTES ? round(value) : value;
        g_autofree char *text = units_exact(value, kind);
        g_assert_true(units_parse(text, kind, &read, NULL));
        g_assert_cmpfloat(read, ==, value);
    }
}

/* The values with spaces between, or the refusal. */
static char *expand(option_kind kind, const char *text)
{
    const option of = {.kind = kind,
                       .words = kind == OPTION_WORD ? (const char *const[]){"a", "b", NULL} : NULL};
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) setting = json_string(text), values = values_expand(&of, NULL, setting, &error);
    g_autoptr(GString) joined = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(values) && !error; i++) {
        const char *value = json_string_value(json_array_get(values, i));
        option_store(&of, NULL, value, &(max_align_t){0}, &error);
        g_string_append_printf(joined, "%s%s", i ? " " : "", value);
    }
    return g_strdup(error ? error->message : joined->str);
}

typedef struct {
    option_kind kind;
    const char *text, *expected;
} expansion;

static void test_lists_and_ranges(void)
{
    static const expansion cases[] = {
        {OPTION_INT, "2,4, 8", "2 4 8"},
        {OPTION_INT, "0..4:+1", "0 1 2 3 4"},
        {OPTION_INT, "1..3,10", "1 2 3 10"},
        {OPTION_INT, "1..4:x1.3", "1 2 3 4"},
        {OPTION_SIZE, "8..1MiB:x64", "8B 512B 32KiB"},
        {OPTION_NUMBER, "0.1..0.3:+0.1", "0.1 0.2 0.3"},
        {OPTION_TIME, "1us..1ms:x10", "1us 10us 100us 1ms"},
        {OPTION_WORD, "all", "a b"},
        {OPTION_TEXT, "y ~ a, b..c", "y ~ a, b..c"},
        {OPTION_INPUT, "generated:ratings,users=20", "generated:ratings,users=20"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *got = expand(cases[i].kind, cases[i].text);
        g_assert_cmpstr(got, ==, cases[i].expected);
    }
}

static void test_refusals(void)
{
    static const expansion cases[] = {
        {OPTION_TIME, "5", "needs a unit, as in 100us"},
        {OPTION_BANDWIDTH, "1gbps", "did you mean 'Gbps'"},
        {OPTION_TIME, "1Gbps", "unknown unit"},
        {OPTION_TIME, "-1ms", "the least is 0s"},
        {OPTION_NUMBER, "nan", "not a number"},
        {OPTION_NUMBER, "0x10", "not a number"},
        {OPTION_NUMBER, "1e999", "too large"},
        {OPTION_INT, "1.5", "not a whole number"},
        {OPTION_INT, "3000000000", "the most is 2147483647"},
        {OPTION_INT, "4..2", "below its start"},
        {OPTION_INT, "0..8:x2", "start above 0"},
        {OPTION_INT, "1..8:+0", "above 0"},
        {OPTION_INT, "1..", "has no end"},
        {OPTION_SIZE, "1..8", "needs a step"},
        {OPTION_INT, "1..1e9", "at most 100000 runs"},
        {OPTION_INT, "2,,4", "not a number"},
        {OPTION_INT, "", "no value"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *got = expand(cases[i].kind, cases[i].text);
        if (!strstr(got, cases[i].expected))
            g_error("'%s' gave '%s'", cases[i].text, got);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/values/units", test_units);
    g_test_add_func("/values/exact-text-reads-back", test_exact_text_reads_back);
    g_test_add_func("/values/lists-and-ranges", test_lists_and_ranges);
    g_test_add_func("/values/refusals", test_refusals);
    return g_test_run();
}
