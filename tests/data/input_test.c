#include "data/dictionary.h"
#include "data/input.h"
#include "data/number.h"
#include "data/words.h"
#include "support/paths.h"
#include "support/random.h"
#include "support/refusal.h"

#include <unistd.h>
#include <zlib.h>

static char *gzip_file(const char *name, const char *text)
{
    char *path = scratch_path(name);
    gzFile file = gzopen(path, "wb1");
    gzputs(file, text);
    gzclose(file);
    return path;
}

/* The first line ending straddles the end of the first block, and a later line spans many blocks. */
static void test_lines(void)
{
    g_autofree char *first = g_strnfill((1 << 20) - 4, 'a'), *later = g_strnfill(3 << 20, 'b');
    g_autofree char *saved = g_strconcat("\xef\xbb\xbf", first, "\r\n\r\nc\rd\n", later, NULL);
    g_autofree char *expected = g_strconcat(first, "\n\nc\nd\n", later, "\n", NULL);
    g_autofree char *plain = scratch_file("lines.gz", saved), *packed = gzip_file("lines.txt", saved);
    uint64_t hashes[2] = {0};
    for (int i = 0; i < 2; i++) {
        g_autoptr(GString) text = g_string_new(NULL);
        g_assert_true(input_read_all(i ? packed : plain, text, &hashes[i], NULL));
        g_assert_true(g_str_equal(text->str, expected));
    }
    g_assert_cmpuint(hashes[0], ==, hashes[1]);
    saved[2 << 20] = 'c';
    g_autofree char *changed = scratch_file("changed", saved);
    hashes[1] = 0;
    g_assert_true(input_read_all(changed, NULL, &hashes[1], NULL));
    g_assert_cmpuint(hashes[0], !=, hashes[1]);
}

static void test_unreadable(void)
{
    g_autofree char *text = g_strnfill(4 << 20, '\n'), *cut = gzip_file("cut.gz", text);
    g_assert_cmpint(truncate(cut, 15000), ==, 0);
    g_autofree char *latin = scratch_file("latin", "a\nb\ncaf\xe9\n"), *folder = source_path("tests");
    const char *cases[][2] = {
        {cut, "truncated"},
        {latin, "latin:3: this is not UTF-8"},
        {folder, "directory"},
        {"no/such/file", "cannot open no/such/file"},
        {"/usr/share/datasets/fashion-mnist/absent", "apt install dataset-fashion-mnist"},
        {"generated:rating", "did you mean 'ratings'"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        GError *error = NULL;
        g_assert_false(input_read_all(cases[i][0], NULL, &(uint64_t){0}, &error));
        assert_refused(error, cases[i][1]);
    }
}

static void test_endless_line(void)
{
    g_autofree char *path = scratch_file("endless", "");
    g_assert_cmpint(truncate(path, 2L * INPUT_LONGEST_LINE_BYTES), ==, 0);
    GError *error = NULL;
    g_assert_null(input_open(path, &error));
    assert_refused(error, "endless:1: the line is longer than the limit of 256 MiB");
}

static void test_numbers_round_as_strtod(void)
{
    random_stream stream = random_open(1, "numbers", 0, 0);
    for (int i = 0; i < 100000; i++) {
        char text[80];
        double value = (random_uniform(&stream) - 0.5) * pow(10, (double)random_below(&stream, 60) - 30),
               read = 0;
        g_snprintf(text, sizeof text, i % 2 ? "%+.*g" : "%.*f", (int)random_below(&stream, 22), value);
        g_assert_true(number_real(text, &read) == strchr(text, '\0'));
        g_assert_cmpfloat(read, ==, strtod(text, NULL));
    }
    for (const char **text = (const char *[]){"", "-", ".", "e5", "1e", "nan", "inf", "1e999", NULL}; *text;
         text++)
        g_assert_null(number_real(*text, &(double){0}));
}

static void test_words(void)
{
    const char *text = "It's a_b, well-known\n\n42 caf\xc3\xa9\xe2\x80\x94\xd0\x9c\xd0\xb8\xd1\x80!\nend";
    for (int shares = 1; shares < 60; shares++) {
        g_autoptr(GString) found = g_string_new(NULL);
        for (int share = 0; share < shares; share++) {
            words part = words_share(text, strlen(text), share, shares);
            size_t length;
            for (const char *word; (word = words_next(&part, &length));)
                g_string_append_printf(found, "%.*s|", (int)length, word);
        }
        g_assert_cmpstr(found->str, ==, "It|s|a_b|well-known|42|caf\xc3\xa9|\xd0\x9c\xd0\xb8\xd1\x80|end|");
    }
}

static void test_dictionary(void)
{
    g_autoptr(dictionary) numbers = dictionary_new();
    for (uint32_t i = 0; i < 40000; i++) {
        uint32_t number = i % 20000;
        g_autofree char *text = g_strdup_printf("%0*u", (int)(number % 14), number);
        g_assert_cmpuint(dictionary_find(numbers, text, strlen(text)), ==,
                         i == number ? DICTIONARY_ABSENT : number);
        g_assert_cmpuint(dictionary_add(numbers, text, strlen(text)), ==, number);
        g_assert_cmpstr(dictionary_text(numbers, number), ==, text);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/input/lines", test_lines);
    g_test_add_func("/input/unreadable", test_unreadable);
    g_test_add_func("/input/endless-line", test_endless_line);
    g_test_add_func("/input/numbers-round-as-strtod", test_numbers_round_as_strtod);
    g_test_add_func("/input/words", test_words);
    g_test_add_func("/input/dictionary", test_dictionary);
    return g_test_run();
}
