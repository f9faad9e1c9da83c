/* The last layer of a classifier: a softmax over the classes, and the cross-entropy of the right one. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Per logit, for a model's count. */
enum { CROSS_ENTROPY_FLOPS = 5 };

typedef struct {
    double loss;  /* summed over the rows, in nats */
    size_t right; /* rows whose first largest logit is the label's */
} cross_entropy_sums;

/* logits [rows, classes] are used up; labels [rows] */
cross_entropy_sums cross_entropy_forward(size_t rows, size_t classes, float *logits, const uint32_t *labels);
/* Replaces the logits by the gradient of `weight` times the summed loss. It needs no forward pass first. */
void cross_entropy_backward(size_t rows, size_t classes, float *logits, const uint32_t *labels, float weight);
