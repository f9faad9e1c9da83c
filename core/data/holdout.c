#include "data/holdout.h"

#include "data/reading.h"
#include "support/random.h"

#include <math.h>

bool holdout_check(double share, const char *test_source, GError **error)
{
    if (!(share >= 0 && share < 1))
        return fail_input(error, "--holdout is a share below 1, such as 0.2, not %g", share);
    return !share || !test_source ||
           fail_input(error, "--holdout and --test both choose the test data; give only one of them");
}

/* Rounding the running total keeps the whole share right however small the files are. */
static size_t held_before(const holdout *self, size_t item)
{
    return (size_t)round(self->share * (double)item);
}

bool *holdout_choose(const holdout *self, GError **error)
{
    size_t files = g_strv_length((char **)self->sources), count = self->file_starts[files];
    if (held_before(self, count) == 0) {
        fail_input(error, "%s: --holdout %g of %zu %s%s leaves none to test on", name_of_all(self->sources),
                   self->share, count, self->item, plural(count));
        return NULL;
    }
    g_autofree bool *held = g_new(bool, count);
    random_stream stream = random_open(0, "holdout", 0, 0);
    for (size_t file = 0, start = 0, end; file < files; file++, start = end) {
        end = self->file_starts[file + 1];
        size_t wanted = held_before(self, end) - held_before(self, start);
        if (wanted == end - start) {
            fail_input(error, "%s: --holdout %g of %zu %s%s leaves none to train on", self->sources[file],
                       self->share, wanted, self->item, plural(wanted));
            return NULL;
        }
        self->file_starts[file + 1] = end - held_before(self, end);
        /* Selection sampling (Knuth's Algorithm S): every subset of the wanted size is equally likely. */
        for (size_t item = start; item < end; item++) {
            held[item] = self->from_end ? end - item == wanted : random_below(&stream, end - item) < wanted;
            wanted -= held[item];
        }
        *self->hash = random_mix(*self->hash) ^ self->file_starts[file + 1];
    }
    return g_steal_pointer(&held);
}

bool holdout_check_classes(const holdout *self, const double *classes, size_t count, GError **error)
{
    for (size_t item = 1; item < count; item++)
        if (classes[item] != classes[0])
            return true;
    return fail_input(error, "%s: --holdout %g leaves only one class to train on", name_of_all(self->sources),
                      self->share);
}
