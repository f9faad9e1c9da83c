/* How well one choice of the tuned settings did over its seeds. */
#pragma once

#include "lab/store/row.h"

/* Less is better, and earlier fields count first. */
typedef struct {
    double failures, unconverged, cost, objective;
} score;

/* `seeds` is an array of rows, and `tune` gives `by` and `best`. */
score score_of(const json_t *seeds, const json_t *tune);

bool score_beats(score one, score other);
/* The same by more than a ten-thousandth. */
bool score_clearly_beats(score one, score other);

/* Whether most seeds left no result at all, as when they diverge. */
bool score_is_worst(score self);
