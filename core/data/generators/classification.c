/* Sparse rows of about unit length, labelled by the logistic model with normal weights, or by the softmax
 * model where there are more than two classes. */
#include "data/classes.h"
#include "data/examples.h"
#include "data/generators/draw.h"

#include <stdlib.h>

enum { FEATURES, NONZEROS, SKEW, SIGNAL, CLASSES };

/* The greatest of the scores, each with Gumbel noise, is a draw from their softmax. */
static int draw_class(generation *self, const double *margins, int classes)
{
    int best = 0;
    double highest = -INFINITY;
    for (int class = 0; class < classes; class ++) {
        double score = self->settings[SIGNAL] * margins[class] - log(-log(random_uniform(&self->draws)));
        best = score > highest ? class : best;
        highest = MAX(score, highest);
    }
    return best;
}

static void write_row(generation *self, GString *out)
{
    int count = (int)self->settings[NONZEROS];
    g_autofree uint32_t *ids = g_new(uint32_t, count);
    for (int i = 0; i < count; i++)
        ids[i] = draw_rank(&self->draws, self->settings[FEATURES], self->settings[SKEW]);
    qsort(ids, count, sizeof *ids, compare_ids);
    size_t start = out->len;
    int classes = (int)self->settings[CLASSES], scores = classes == 2 ? 1 : classes;
    g_autofree double *margins = g_new0(double, scores);
    for (int i = 0; i < count; i++) {
        if (i > 0 && ids[i] == ids[i - 1])
            continue;
        write_number(g_string_append_c(out, ' '), ids[i] + 1, 0, ':');
        random_stream weight = draw_truth(self, "weight", ids[i]);
        double value = write_number(out, draw_normal(&self->draws) / sqrt(count), 5, 0);
        for (int score = 0; score < scores; score++)
            margins[score] += draw_normal(&weight) * value;
    }
    char label[16] = "+1";
    if (classes > 2)
        g_snprintf(label, sizeof label, "%d", draw_class(self, margins, classes));
    else if (random_uniform(&self->draws) * (1 + exp(-self->settings[SIGNAL] * margins[0])) >= 1)
        label[0] = '-';
    g_string_insert(out, (gssize)start, label);
}

const generator generator_classification = {
    .about = {"classification", "sparse rows in two or more classes, as LIBSVM text"},
    .default_rows = 20000,
    .settings = {[FEATURES] = {"features", "features in all", 1000, 1, EXAMPLES_MOST_FEATURES, true},
                 [NONZEROS] = {"nonzeros", "features drawn for a row; repeats count once", 20, 1, 1e6, true},
                 [SKEW] = {"skew", "Zipf exponent of the features' popularity", 0.8, 0, 5},
                 [SIGNAL] = {"signal", "standard deviation of the true weights", 5, 0, 1e6},
                 [CLASSES] = {"classes", "two are labelled -1 and +1, and more from 0", 2, 2, CLASSES_MOST,
                              true}},
    .write_row = write_row,
};
