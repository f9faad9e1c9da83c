/* An image is light and dark stripes under noise. Its class sets their direction and width, and they are
 * shifted at random, so every pixel has the same mean in every class: a linear model does badly, and a
 * convolution, which looks for the same thing everywhere, does well. */
#include "data/generators/draw.h"
#include "data/idx.h"
#include "data/reading.h"

enum { CLASSES, SIZE, CHANNELS, NOISE, LABELS };

static bool begin(generation *self, GString *out, GError **error)
{
    if (self->rows > MOST_ITEMS)
        return fail_input(error, "rows must be at most %d", MOST_ITEMS);
    uint32_t size = (uint32_t)self->settings[SIZE], channels = (uint32_t)self->settings[CHANNELS];
    int axes = self->settings[LABELS] ? 1 : channels > 1 ? 4 : 3;
    idx_write_header(out, axes, (uint32_t[]){self->rows, channels > 1 ? channels : size, size, size});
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
    static const double periods[] = {3, 5, 10};
    random_stream truth = draw_truth(self, "direction", 0);
    double angle = G_PI * (random_uniform(&truth) + (double)class / self->settings[CLASSES]);
    double period = periods[class % G_N_ELEMENTS(periods)], shift = random_uniform(&draws);
    double across = cos(angle) / period, down = sin(angle) / period;
    for (size_t line = 0; line < size * (size_t)self->settings[CHANNELS]; line++)
        for (size_t column = 0; column < size; column++) {
            double phase = shift + across * (double)column + down * (double)(line % size);
            uint8_t noise = (uint8_t)(255 * self->settings[NOISE] * random_uniform(&draws));
            g_string_append_c(out, (char)(phase - floor(phase) < 0.5 ? 255 - noise : noise));
        }
}

const generator generator_images = {
    .about = {"images", "stripes whose direction and width are the class, as IDX"},
    .default_rows = 5000,
    .settings = {[CLASSES] = {"classes", "kinds of stripes", 10, 2, 256, true},
                 [SIZE] = {"size", "pixels along a side", 28, 5, 1024, true},
                 [CHANNELS] = {"channels", "colours of a pixel", 1, 1, 16, true},
                 [NOISE] = {"noise", "the most that a pixel strays from black or white", 0.2, 0, 1},
                 [LABELS] = {"labels", "1 writes the images' labels instead", 0, 0, 1, true}},
    .begin = begin,
    .write_row = write_row,
    .binary = true,
};
