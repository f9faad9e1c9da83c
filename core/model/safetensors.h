/* A dense model as a safetensors file, which PyTorch, JAX and NumPy load. The file is the length of a header
 * in 64 bits, that header in JSON with each tensor's type, shape and place, and then the cells. All numbers
 * are little-endian. */
#pragma once

#include "model/tensors.h"

#include <jansson.h>

/* Appends the file, in the model's precision. `metadata` is an object of strings, or NULL. */
void safetensors_write(const tensor_list *tensors, const void *cells, const json_t *metadata, GString *out);

/* The file must hold exactly the model's tensors, with their names and shapes, in any order, as finite F64,
 * F32, F16 or BF16 numbers. After a failure the cells may be partly changed. */
bool safetensors_read(const char *path, const tensor_list *tensors, void *cells, GError **error);

/* The same, and the file is also refused if its metadata gives any key of `metadata` another value. */
bool safetensors_read_matching(const char *path, const tensor_list *tensors, const json_t *metadata,
                               void *cells, GError **error);
