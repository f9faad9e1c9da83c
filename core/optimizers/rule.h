/* What the built-in rules share. */
#pragma once

#include "gradlab/optimizer.h"
#include "support/simd.h"

#include <math.h>

#define MOMENTUM_FLAG(settings_type, value)                                                                  \
    {                                                                                                        \
        "momentum", GRADLAB_NUMBER, offsetof(settings_type, momentum),                                       \
            "the share of past gradients that each step keeps (Adam's beta1)", .preset = (value),            \
                                                                               .most = 0.999                 \
    }
#define BETA2_FLAG(settings_type, value)                                                                     \
    {                                                                                                        \
        "beta2", GRADLAB_NUMBER, offsetof(settings_type, beta2),                                             \
            "the share of past squared gradients that each step keeps", .preset = (value), .most = 0.999999  \
    }
#define EPSILON_FLAG(settings_type, value)                                                                   \
    {                                                                                                        \
        "epsilon", GRADLAB_NUMBER, offsetof(settings_type, epsilon),                                         \
            "keeps an adaptive step from dividing by zero", .preset = (value), .least = 1e-30                \
    }

/* Within GRADLAB_WITH_REAL: runs the statements for each cell `i` of the parameters `x`, with `g` as its
 * gradient after clipping and with `decay` times the parameter added. */
#define FOR_EACH_GRADIENT(update, decay, ...)                                                                \
    real *x = (update)->parameters.cells, scale_ = (real)(update)->gradient_scale, decay_ = (real)(decay);   \
    const real *gradient_ = (update)->gradient.cells;                                                        \
    size_t count_ = (update)->parameters.count;                                                              \
    _Pragma("omp simd") for (size_t i = 0; i < count_; i++)                                                  \
    {                                                                                                        \
        real g = scale_ * gradient_[i] + decay_ * x[i];                                                      \
        __VA_ARGS__                                                                                          \
    }

#define REAL_SQRT(value) _Generic((value), float : sqrtf, default : sqrt)(value)

/* The cells of the rule's vector of that name, which has one for each parameter. */
static inline void *rule_vector(const gradlab_tensor_update *update, const char *name)
{
    return gradlab_remember(update->state, name, update->parameters.kind, update->parameters.count).cells;
}

double euclidean_length(const gradlab_tensor *tensor);

/* What other rules build on. */

enum { SGD_FLOPS = 2, ADAM_FLOPS = 13 };
void sgd_step(const gradlab_tensor_update *update);

typedef struct {
    double momentum;
} momentum_settings;
extern const gradlab_flag momentum_flags[];
double momentum_gain(const void *settings);

typedef struct {
    double momentum, beta2, epsilon;
    bool bias_correction;
} adam_settings;
extern const gradlab_flag adam_flags[];
/* The weight decay is added to the gradient, unless it is `decoupled`. */
void adam_step(const gradlab_tensor_update *update, bool decoupled);
