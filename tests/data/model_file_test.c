#include "data/model_file.h"
#include "support/paths.h"
#include "support/random.h"
#include "support/refusal.h"

#include <float.h>

enum { MOST_TERMS = 5 };

typedef struct {
    dictionary *names;
    bool seen[MOST_TERMS];
    double values[MOST_TERMS];
} terms;

static bool take_term(const model_file *file, void *context, GError **error)
{
    terms *self = context;
    uint32_t number;
    return model_file_claim(file, 0, self->names, "term", self->seen, &number, error) &&
           model_file_number(file, 1, FLT_MAX, &self->values[number], error);
}

static bool read_terms(const char *text, terms *into, GError **error)
{
    g_autofree char *path = scratch_file("model", text);
    g_autoptr(model_file) file = model_file_open(path, MODEL_COEFFICIENTS, error);
    return file && model_file_read(file, take_term, into, error) &&
           model_file_check_complete(file, into->names, "term", into->seen, error);
}

/* A name may hold anything that could be mistaken for part of a table's layout. */
static void test_any_name_comes_back(void)
{
    const char *pieces[] = {"a",  "b", "1", ",", ";", "|",  "::", "\t", " ",
                            "\"", "'", "#", "=", "-", "NA", "\n", "é",  "term"};
    const double numbers[] = {0, 1, 1.234, -0.5, 1e-7, 123456.789};
    random_stream stream = random_open(1, "names", 0, 0);
    for (int trial = 0; trial < (g_test_thorough() ? 50000 : 1000); trial++) {
        g_autoptr(dictionary) names = dictionary_new();
        g_autoptr(GString) text = g_string_new("term,coefficient\n");
        double values[MOST_TERMS] = {0};
        for (uint64_t rows = 1 + random_below(&stream, MOST_TERMS); rows--;) {
            g_autoptr(GString) name = g_string_new(NULL);
            for (uint64_t length = 1 + random_below(&stream, 4); length--;)
                g_string_append(name, pieces[random_below(&stream, G_N_ELEMENTS(pieces))]);
            uint32_t next = dictionary_size(names);
            /* '=a is also how =a is written, and a file with both is refused. */
            bool looks_guarded = name->str[0] == '\'' && strchr("=-\t", name->str[1]);
            if (looks_guarded || dictionary_add(names, name->str, name->len) < next)
                continue;
            values[next] = numbers[random_below(&stream, G_N_ELEMENTS(numbers))];
            csv_append_text(text, name->str);
            g_string_append_printf(text, ",%.17g\n", values[next]);
        }
        terms read = {names};
        GError *error = NULL;
        read_terms(text->str, &read, &error);
        g_assert_no_error(error);
        g_assert_cmpmem(read.values, sizeof values, values, sizeof values);
    }
}

static void test_refusals(void)
{
    const char *cases[][2] = {
        {"term,coefficient\n", "has no row for the term 'a'"},
        {"term,coefficient\na,1\nb,2\n", "model:3: the training data have no term 'b'"},
        {"term,coefficient\na,1\na,2\n", "model:3: this is a second row for the term 'a'"},
        {"term,coefficient\na,nan\n", "model:2: 'nan' in column 'coefficient' is not a finite number"},
        {"term,coefficient\na,1e39\n", "above the limit"},
        {"kind,id,factor_1\nuser,1,2\n", "is an mf model, but this run needs a linear or logistic"},
        {"x,y\n1,2\n", "whose header starts with term,coefficient"},
        {"", "whose header starts with term,coefficient"}};
    g_autoptr(dictionary) names = dictionary_new();
    dictionary_add(names, "a", 1);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        GError *error = NULL;
        g_assert_false(read_terms(cases[i][0], &(terms){names}, &error));
        assert_refused(error, cases[i][1]);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/model-file/any-name-comes-back", test_any_name_comes_back);
    g_test_add_func("/model-file/refusals", test_refusals);
    return g_test_run();
}
