/* Reads back, a row at a time, the table that --output writes for linear, logistic, mf or kan. What the rows
 * mean is the workload's business. */
#pragma once

#include "data/csv.h"
#include "data/dictionary.h"

typedef enum { MODEL_COEFFICIENTS, MODEL_FACTORS, MODEL_EDGES, MODEL_TOPICS } model_kind;

typedef struct {
    input *text;
    csv_reader *reader;
    const csv_layout *layout;
    const char *const *cells; /* of the current row; NULL after the last */
} model_file;

/* Refuses a file whose header is not of that kind, and says whose model it is. */
model_file *model_file_open(const char *path, model_kind kind, GError **error);
void model_file_free(model_file *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(model_file, model_file_free)

/* Calls `take` at each row, until it fails. */
bool model_file_read(model_file *self, bool (*take)(const model_file *, void *context, GError **),
                     void *context, GError **error);

/* The number in a column of the current row, which may be no larger in size than `most`. */
bool model_file_number(const model_file *self, size_t column, double most, double *value, GError **error);

/* The number of the name in a column of the current row. `what` it is, such as "user", is for the message. */
bool model_file_name(const model_file *self, size_t column, const dictionary *names, const char *what,
                     uint32_t *number, GError **error);

/* The same for names that must each have exactly one row: it marks them in `seen`, and refuses a second. */
bool model_file_claim(const model_file *self, size_t column, const dictionary *names, const char *what,
                      bool *seen, uint32_t *number, GError **error);
bool model_file_check_complete(const model_file *self, const dictionary *names, const char *what,
                               const bool *seen, GError **error);
