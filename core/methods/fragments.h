/* Cuts a model into consecutive fragments of about equal size. A cut falls between two rows of a tensor, so a
 * part of a matrix is still a matrix to the codecs and optimizers that heed shapes. */
#pragma once

#include "model/tensors.h"

/* The first cell of that fragment; the model's size for the one after the last. A fragment can be empty. */
size_t fragment_start(const tensor_list *model, int fragment, int fragments);

/* The tensors, or parts of them, between two such cells. The caller frees the list. */
tensor_list *fragment_tensors(const tensor_list *model, size_t first_cell, size_t end_cell);
