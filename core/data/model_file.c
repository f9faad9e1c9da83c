#include "data/model_file.h"

#include <math.h>
#include <string.h>

#define SAME_DATA "; a model starts only on data with the same %ss"

static const struct {
    const char *columns[6], *description;
} kinds[] = {[MODEL_COEFFICIENTS] = {{"term", "coefficient"}, "a linear or logistic model"},
             [MODEL_FACTORS] = {{"kind", "id", "factor_1"}, "an mf model"},
             [MODEL_EDGES] = {{"layer", "unit", "input", "x", "y"}, "a kan model"},
             [MODEL_TOPICS] = {{"topic", "rank", "word"}, "a list of lda's topics"}};

static bool is_of_kind(const csv_layout *layout, model_kind kind)
{
    for (size_t column = 0; kinds[kind].columns[column]; column++)
        if (column == layout->columns ||
            g_ascii_strcasecmp(layout->names[column], kinds[kind].columns[column]) != 0)
            return false;
    return true;
}

static bool check_kind(const csv_layout *layout, model_kind kind, GError **error)
{
    if (is_of_kind(layout, kind))
        return true;
    for (model_kind other = 0; other < G_N_ELEMENTS(kinds); other++)
        if (is_of_kind(layout, other))
            return fail_input(error, "%s is %s, but this run needs %s", layout->source,
                              kinds[other].description, kinds[kind].description);
    g_autofree char *header = g_strjoinv(",", (char **)kinds[kind].columns);
    return fail_input(error, "%s is not %s as --output writes it, whose header starts with %s",
                      layout->source, kinds[kind].description, header);
}

model_file *model_file_open(const char *path, model_kind kind, GError **error)
{
    g_autoptr(model_file) self = g_new0(model_file, 1);
    self->text = input_open(path, error);
    self->reader = self->text
                       ? csv_open(self->text, (csv_hints){HEADER_YES, kinds[kind].columns[0], true}, error)
                       : NULL;
    if (!self->reader)
        return NULL;
    self->layout = csv_reader_layout(self->reader);
    return check_kind(self->layout, kind, error) ? g_steal_pointer(&self) : NULL;
}

void model_file_free(model_file *self)
{
    g_clear_pointer(&self->reader, csv_reader_free);
    g_clear_pointer(&self->text, input_free);
    g_free(self);
}

bool model_file_read(model_file *self, bool (*take)(const model_file *, void *context, GError **),
                     void *context, GError **error)
{
    while (csv_next(self->reader, &self->cells, error)) {
        if (!self->cells)
            return input_check(self->text, error);
        if (!take(self, context, error))
            break;
    }
    return false;
}

bool model_file_number(const model_file *self, size_t column, double most, double *value, GError **error)
{
    const char *cell = self->cells[column], *name = self->layout->names[column];
    if (!csv_number(self->layout, cell, value))
        return input_fail(self->text, error, "'%.40s' in column '%s' is not a finite number", cell, name);
    return fabs(*value) <= most ||
           input_fail(self->text, error, "%.40s in column '%s' is above the limit of %g", cell, name, most);
}

bool model_file_name(const model_file *self, size_t column, const dictionary *names, const char *what,
                     uint32_t *number, GError **error)
{
    const char *name = self->cells[column];
    *number = dictionary_find(names, name, strlen(name));
    /* csv_append_text puts an apostrophe before what a spreadsheet would run. */
    if (*number == DICTIONARY_ABSENT && *name == '\'')
        *number = dictionary_find(names, name + 1, strlen(name + 1));
    return *number != DICTIONARY_ABSENT ||
           input_fail(self->text, error, "the training data have no %s '%.60s'" SAME_DATA, what, name, what);
}

bool model_file_claim(const model_file *self, size_t column, const dictionary *names, const char *what,
                      bool *seen, uint32_t *number, GError **error)
{
    if (!model_file_name(self, column, names, what, number, error))
        return false;
    if (seen[*number])
        return input_fail(self->text, error, "this is a second row for the %s '%.60s'", what,
                          self->cells[column]);
    return seen[*number] = true;
}

bool model_file_check_complete(const model_file *self, const dictionary *names, const char *what,
                               const bool *seen, GError **error)
{
    for (uint32_t number = 0; number < dictionary_size(names); number++)
        if (!seen[number])
            return fail_input(error, "%s has no row for the %s '%.60s'" SAME_DATA, input_name(self->text),
                              what, dictionary_text(names, number), what);
    return true;
}
