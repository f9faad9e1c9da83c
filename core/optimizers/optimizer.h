/* Takes an optimizer's steps on a whole model. Clipping, weight decay and schedules are written here once,
 * for every rule. */
#pragma once

#include "gradlab/optimizer.h"
#include "model/tensors.h"
#include "support/family.h"

typedef enum { SCHEDULE_CONSTANT, SCHEDULE_COSINE, SCHEDULE_LINEAR } step_schedule;

typedef struct {
    member_choice rule;  /* of a gradlab_optimizer */
    double step;         /* 0 for automatic */
    double weight_decay; /* 0 for none */
    double clip;         /* the longest that a whole gradient may be; 0 for any length */
    step_schedule schedule;
    int warmup; /* steps */
} optimizer_settings;

/* Those for local and outer steps, and those for a server's. Most are in both. */
extern const family optimizers, server_rules;
/* `sum` has no step, since a server that adds needs no optimizer. */
extern const gradlab_optimizer optimizer_sum, optimizer_adagrad;
/* `accelerated` is SGD that looks ahead by Nesterov's sequence, restarted whenever it points uphill. */
extern const gradlab_optimizer optimizer_sgd, optimizer_accelerated;

/* Whether a step is just parameters -= rate * gradient, after any look ahead, so that a workload's own kernel
 * may take it. */
bool optimizer_is_plain(const optimizer_settings *settings);

/* For a rule with a `usual_step`, whose moves have the size of its step whatever the gradient's: the step for
 * parameters that have about `distance` to go, or 0 if that is unknown. */
double optimizer_usual_step(const gradlab_optimizer *rule, double distance);

/* The share of the full step size that step `taken`, from 0, of `steps` has. */
double optimizer_schedule(const optimizer_settings *settings, int64_t taken, int64_t steps);

/* In all of these `state` is the optimizer's own branch, which counts its "steps" and has a branch per
 * tensor. */
void optimizer_look_ahead(const optimizer_settings *settings, const tensor_list *tensors,
                          gradlab_state *state, void *parameters);
/* May overwrite the gradient. */
void optimizer_step(const optimizer_settings *settings, const tensor_list *tensors, gradlab_state *state,
                    void *parameters, void *gradient, double rate);
/* Of a look ahead and a step together. */
double optimizer_flops(const optimizer_settings *settings, const tensor_list *tensors);
