/* An optimizer turns a gradient into a step, one tensor at a time. The same ones take a worker's steps, the
 * outer steps of a method, and a server's. Schedules, clipping and weight decay are applied around them. */
#pragma once

#include "gradlab/member.h"
#include "gradlab/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    const void *settings;
    gradlab_state *state; /* of this tensor */
    gradlab_tensor parameters;
    gradlab_tensor gradient; /* may be overwritten */
    double rate;             /* the step size, after the schedule */
    int64_t number;          /* of this step, from 1 */

    /* Only for a rule that is `fused`: the factor by which clipping shortens the gradient, and the decay. */
    double gradient_scale, weight_decay;

    /* On a server the tensor is one row of a table, and the gradient is a worker's update, negated. In a
     * synchronous run it is the sum of a clock's updates, unless the rule takes them `one_by_one`. */
    bool on_server;
    /* There, for a rule that `revises`: the sum of the row's earlier gradients that the worker had not seen.
     * Otherwise it has no cells. */
    gradlab_tensor missed;
} gradlab_tensor_update;

typedef struct {
    gradlab_member about;
    /* Moves the parameters. It may run on any thread. */
    void (*step)(const gradlab_tensor_update *update);
    double flops_per_cell;
    /* What `--step auto` means on a neural network. 0 is for a rule whose moves grow with the gradient, which
     * then gets the workload's step for plain SGD. */
    double usual_step;
    bool anneals;         /* its moves shrink by themselves as it goes, so an automatic step need not */
    bool decouples_decay; /* weight decay shrinks the parameters, instead of adding to the gradient */
    bool fused;           /* it clips and decays in its own pass over the cells, to save time */
    bool revises;         /* on a server it wants to know what each worker `missed` */
    bool one_by_one;      /* a synchronous server steps on each worker's update, and not on their sum */

    /* Optional: how many times as far as plain SGD a constant gradient moves it. Automatic steps divide by
     * it. */
    double (*gain)(const void *settings);
    /* Optional: moves the parameters to where the next gradient is to be taken. There is no gradient yet. An
     * optimizer that has this is no --server-rule. */
    void (*look_ahead)(const gradlab_tensor_update *update);
    /* Optional, in place of `flops_per_cell`. The tensor has no cells. */
    double (*flops)(const void *settings, const gradlab_tensor *parameters);
} gradlab_optimizer;

#ifdef __cplusplus
}
#endif
