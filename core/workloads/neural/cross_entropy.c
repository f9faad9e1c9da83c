#include "workloads/neural/cross_entropy.h"

#include "workloads/neural/exponential.h"

#include <math.h>
#include <stdbool.h>

/* Subtracts each row's largest logit, so that no exponential overflows. */
KERNEL_PART void shift(size_t rows, size_t classes, float *logits)
{
    for (float *row = logits; row < logits + rows * classes; row += classes) {
        float largest = row[0];
        if (classes < 32) { /* folding a vector's lanes would cost more than it saves */
            for (size_t c = 1; c < classes; c++)
                largest = row[c] > largest ? row[c] : largest;
        } else {
#pragma omp simd reduction(max : largest)
            for (size_t c = 1; c < classes; c++)
                largest = row[c] > largest ? row[c] : largest;
        }
#pragma omp simd
        for (size_t c = 0; c < classes; c++)
            row[c] -= largest;
    }
}

/* All rows in one loop, which fills the vectors even when the classes are few. */
KERNEL_PART void exponentiate(size_t count, float *logits)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        logits[i] = exp_nonpositive(logits[i]);
}

KERNEL_PART float sum_of(size_t classes, const float *row)
{
    float sum = 0;
    if (classes < 32)
        for (size_t c = 0; c < classes; c++)
            sum += row[c];
    else
#pragma omp simd reduction(+ : sum)
        for (size_t c = 0; c < classes; c++)
            sum += row[c];
    return sum;
}

KERNEL cross_entropy_sums cross_entropy_forward(size_t rows, size_t classes, float *logits,
                                                const uint32_t *labels)
{
    cross_entropy_sums sums = {0};
    shift(rows, classes, logits);
    for (size_t r = 0; r < rows; r++) {
        const float *row = logits + r * classes;
        bool right = row[labels[r]] == 0;
        for (size_t c = 0; right && c < labels[r]; c++)
            right = row[c] < 0;
        sums.right += right;
        sums.loss -= row[labels[r]];
    }
    exponentiate(rows * classes, logits);
    for (size_t r = 0; r < rows; r++)
        sums.loss += logf(sum_of(classes, logits + r * classes));
    return sums;
}

KERNEL void cross_entropy_backward(size_t rows, size_t classes, float *logits, const uint32_t *labels,
                                   float weight)
{
    shift(rows, classes, logits);
    exponentiate(rows * classes, logits);
    for (size_t r = 0; r < rows; r++) {
        float *row = logits + r * classes, factor = weight / sum_of(classes, row);
#pragma omp simd
        for (size_t c = 0; c < classes; c++)
            row[c] *= factor;
        row[labels[r]] -= weight;
    }
}
