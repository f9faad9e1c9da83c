/* Each class is a small pattern of light and dark cells, and an image shows its class's pattern at a random
 * place, over noise. All patterns are equally bright, so no pixel says much about the class: a linear model
 * does badly, and a convolution, which looks for the same thing everywhere, does well. */
#include "data/generators/draw.h"
#include "data/idx.h"
#include "data/reading.h"

enum { CLASSES, SIZE, CHANNELS, NOISE, LABELS };
enum {
    PATTERN_SIDE = 4,
    PATTERN_CELLS = PATTERN_SIDE * PATTERN_SIDE,
    CELL_PIXELS = 2,
    SIDE_PIXELS = PATTERN_SIDE * CELL_PIXELS
};

/* A bit for each cell, with half of them set; no two are the same. */
static uint32_t *draw_patterns(const generation *self)
{
    uint32_t *patterns = g_new(uint32_t, 1 << PATTERN_CELLS), count = 0;
    for (uint32_t bits = 0; bits < 1 << PATTERN_CELLS; bits++)
        if (__builtin_popcount(bits) == PATTERN_CELLS / 2)
            patterns[count++] = bits;
    random_stream stream = draw_truth(self, "patterns", 0);
    random_shuffle(&stream, patterns, count);
    return patterns;
}

static bool begin(generation *self, GString *out, GError **error)
{
    if (self->rows > MOST_ITEMS)
        return fail_input(error, "rows must be at most %d", MOST_ITEMS);
    uint32_t size = (uint32_t)self->settings[SIZE], channels = (uint32_t)self->settings[CHANNELS];
    int axes = self->settings[LABELS] ? 1 : channels > 1 ? 4 : 3;
    idx_write_header(out, axes, (uint32_t[]){self->rows, channels > 1 ? channels : size, size, size});
    self->truth = draw_patterns(self);
    return true;
}

static void write_row(generation *self, GString *out)
{
    /* An image has a stream of its own, so the labels can be written without drawing the pixels. */
    random_stream draws = {random_bits(&self->draws)};
    size_t class = random_below(&draws, (uint64_t)self->settings[CLASSES]),
           size = (size_t)self->settings[SIZE];
    if (self->settings[LABELS]) {
        g_string_append_c(out, (char)class);
        return;
    }
    uint32_t pattern = ((const uint32_t *)self->truth)[class];
    size_t top = random_below(&draws, size - SIDE_PIXELS + 1),
           left = random_below(&draws, size - SIDE_PIXELS + 1);
    for (size_t line = 0; line < size * (size_t)self->settings[CHANNELS]; line++)
        for (size_t column = 0; column < size; column++) {
            size_t y = line % size - top, x = column - left;
            bool lit = y < SIDE_PIXELS && x < SIDE_PIXELS &&
                       pattern >> (y / CELL_PIXELS * PATTERN_SIDE + x / CELL_PIXELS) & 1;
            uint8_t noise = (uint8_t)(255 * self->settings[NOISE] * random_uniform(&draws));
            g_string_append_c(out, (char)(lit ? 255 - noise : noise));
        }
}

const generator generator_images = {
    .about = {"images", "a pattern for each class, at a random place in each image, as IDX"},
    .default_rows = 5000,
    .settings = {[CLASSES] = {"classes", "how many patterns", 10, 2, 256, true},
                 [SIZE] = {"size", "pixels along a side", 28, SIDE_PIXELS, 1024, true},
                 [CHANNELS] = {"channels", "colours of a pixel", 1, 1, 16, true},
                 [NOISE] = {"noise", "the most that a pixel strays from black or white", 0.2, 0, 1},
                 [LABELS] = {"labels", "1 writes the images' labels instead", 0, 0, 1, true}},
    .begin = begin,
    .write_row = write_row,
    .free_truth = g_free,
    .binary = true,
};
