/* The true minimum of softmax regression, by Newton's method in double precision. */
#pragma once

#include "gradlab/samples.h"

/* NAN for data on which the search would take more than about a second. */
double softmax_minimum(const gradlab_samples *samples, double lambda, bool with_bias);
