/* A text as samples: its bytes just as they are, cut into windows that follow one another. */
#include "data/format.h"
#include "data/holdout.h"
#include "data/reading.h"
#include "data/samples_formats.h"

#include <string.h>

enum { FIRST_ROOM_BYTES = 1 << 20 };

static const size_t MOST_TEXT_BYTES = MOST_ITEMS;

static bool check_not_binary(const input *file, GError **error)
{
    size_t size_bytes;
    const char *head = input_head(file, &size_bytes);
    const char *binary = memchr(head, 0, size_bytes) ? format_of_binary(head, size_bytes) : NULL;
    return !binary || fail_input(error, "%s is not plain text but %s", input_name(file), binary);
}

/* What is left of the file before, short of a window, is dropped. So the last target of that file is the
 * first byte of this one, as if the two were joined. */
static bool append(gradlab_samples *into, input *file, uint64_t *hash, GError **error)
{
    if (!check_not_binary(file, error))
        return false;
    size_t window = into->features, start = into->count * window, end = start;
    for (size_t room = start; end == room && end <= MOST_TEXT_BYTES;) {
        room = MIN(MAX(2 * room, FIRST_ROOM_BYTES), MOST_TEXT_BYTES + 1);
        uint8_t *bytes = g_realloc((void *)into->bytes, room);
        into->bytes = bytes;
        end += input_bytes(file, bytes + end, room - end);
    }
    if (!input_finish(file, hash, error))
        return false;
    if (end > MOST_TEXT_BYTES)
        return fail_input(error, "%s: the text is longer than the limit of %zu bytes", input_name(file),
                          MOST_TEXT_BYTES);
    if (end - start <= window)
        return fail_input(
            error, "%s has %zu byte%s, but one window needs %zu: a sequence of %zu and the byte after it",
            input_name(file), end - start, plural(end - start), window + 1, window);
    into->count += (end - start - 1) / window;
    into->bytes = g_realloc((void *)into->bytes, into->count * window + 1);
    return true;
}

static bool append_source(gradlab_samples *into, const char *source, uint64_t *hash, GError **error)
{
    g_autoptr(input) file = input_open_bytes(source, error);
    return file && append(into, file, hash, error);
}

/* The end of each file, since windows chosen at random would be tested beside their trained neighbours. */
static bool hold_out(sample_set *self, const samples_request *request, GError **error)
{
    g_autofree bool *held = holdout_choose(&(holdout){request->holdout, "window", request->sources,
                                                      self->file_starts, &self->hash, .from_end = true},
                                           error);
    if (!held)
        return false;
    size_t count = self->training.count, window = request->window;
    self->test.bytes = g_malloc((count - self->file_starts[self->files]) * window + 1);
    self->training.count = 0;
    for (size_t i = 0; i < count; i++) {
        gradlab_samples *into = held[i] ? &self->test : &self->training;
        memmove((uint8_t *)into->bytes + into->count++ * window, self->training.bytes + i * window,
                window + 1);
    }
    return true;
}

bool samples_from_text(sample_set *self, const samples_request *request, input *first, GError **error)
{
    g_assert(request->window > 0);
    self->training = self->test = (gradlab_samples){.features = request->window, .classes = 256};
    self->design = g_strdup_printf("windows of %zu bytes", request->window);
    for (int file = 0; file < self->files; file++) {
        if (file ? !append_source(&self->training, request->sources[file], &self->hash, error)
                 : !append(&self->training, first, &self->hash, error))
            return false;
        self->file_starts[file + 1] = self->training.count;
    }
    if (request->standardize == SAMPLES_STANDARDIZE_ALL)
        add_note(self->notes, "--standardize has no effect on text");
    if (request->test_source)
        return append_source(&self->test, request->test_source, &(uint64_t){0}, error);
    return !request->holdout || hold_out(self, request, error);
}
