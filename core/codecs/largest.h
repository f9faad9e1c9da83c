/* Finds the cells of largest magnitude, in time proportional to the number of cells. */
#pragma once

#include "gradlab/tensor.h"

/* The indices of that many cells, in rising order, for the caller to free. Among equals the first are taken,
 * and NaN counts as infinite. */
uint32_t *largest_cells(const gradlab_tensor *tensor, size_t wanted);
