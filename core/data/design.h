/* Turns tables of text into rows of numbers, as R's model.matrix does. For examples.c only. */
#pragma once

#include "data/csv.h"
#include "data/examples.h"

/* `tables` holds the `training->files` training tables, and then the test table if `training->test` is set.
 * A response in text becomes the numbers of its classes, from 0. */
bool design_fill(examples *training, csv_table *const *tables, const examples_request *request,
                 GError **error);
