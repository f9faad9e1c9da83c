/* IDX, the format of MNIST and its relatives. A file is two zero bytes, a byte for the type of its numbers, a
 * byte for the count of its axes, the size of each axis in 32 bits, and then the numbers, with the last axis
 * varying fastest. All are big-endian. */
#pragma once

#include "data/input.h"

enum { IDX_BYTES = 0x08, IDX_MOST_AXES = 4, IDX_MOST_IMAGE_BYTES = 1 << 24 };

typedef struct {
    size_t count, channels, height, width;
    bool channels_last; /* in the file; they are first once read */
} idx_images;

bool idx_begins(const char *bytes, size_t size_bytes);

/* Reads the header of a file from input_open_bytes. */
bool idx_open_images(input *file, idx_images *images, GError **error);

/* Reads the rest of it into `*pixels`, after the `kept_bytes` that are there. That array grows as the pixels
 * arrive, so a false header costs no memory. */
bool idx_read_pixels(input *file, const idx_images *images, uint8_t **pixels, size_t kept_bytes,
                     GError **error);

/* Reads a whole file, which must have one label for each of the `count` images in `images_name`. The caller
 * frees them. */
double *idx_read_labels(input *file, size_t count, const char *images_name, GError **error);

/* The source of the labels that by its name belongs to these images, which the caller frees. */
char *idx_find_labels(const char *images_source, GError **error);

/* Appends the header of a file of bytes. */
void idx_write_header(GString *out, int axes, const uint32_t *shape);
