#include "optimizers/optimizer.h"

#include "model/state.h"
#include "optimizers/rule.h"
#include "optimizers/subnormals.h"

#include <math.h>

/* clang-format off */
#define OPTIMIZERS(X) \
    X(optimizer_sgd) \
    X(optimizer_momentum) \
    X(optimizer_nesterov) \
    X(optimizer_adagrad) \
    X(optimizer_adam) \
    X(optimizer_adamw) \
    /* end */
/* clang-format on */

/* A server sees single rows, and has no say in where gradients are taken; but only it knows what a sender
 * had missed. */
#define WHOLE_MODEL_RULES(X) OPTIMIZERS(X) X(optimizer_muon) X(optimizer_accelerated)
#define SERVER_RULES(X) X(optimizer_sum) OPTIMIZERS(X) X(optimizer_adarevision)

FAMILY(optimizers, "optimizer", gradlab_optimizer, WHOLE_MODEL_RULES);
FAMILY(server_rules, "server rule", gradlab_optimizer, SERVER_RULES);

const gradlab_optimizer optimizer_sum = {.about = {"sum", "add each update as it is"}};

bool optimizer_is_plain(const optimizer_settings *settings)
{
    const gradlab_optimizer *rule = settings->rule.member;
    return rule->step == optimizer_sgd.step && !(settings->weight_decay > 0) && !(settings->clip > 0);
}

double optimizer_usual_step(const gradlab_optimizer *rule, double distance)
{
    /* AdaGrad's bound on its error grows with both a longer and a shorter step than a share of the distance.
     * Other rules keep their usual proportion to it. */
    return distance > 0 ? 0.3 * distance * (rule->usual_step / optimizer_adagrad.usual_step)
                        : rule->usual_step;
}

double optimizer_schedule(const optimizer_settings *settings, int64_t taken, int64_t steps)
{
    if (taken < settings->warmup)
        return (double)(taken + 1) / settings->warmup;
    if (settings->schedule == SCHEDULE_CONSTANT)
        return 1;
    double done = fmin(1, (double)(taken - settings->warmup) / (double)MAX(steps - settings->warmup, 1));
    return settings->schedule == SCHEDULE_COSINE ? (1 + cos(G_PI * done)) / 2 : 1 - done;
}

static gradlab_state *state_of(gradlab_state *state, const gradlab_tensor *tensor)
{
    /* A plug-in's tensor may have the counter's name. */
    return state_branch(state, strcmp(tensor->name, "steps") == 0 ? "tensor steps" : tensor->name);
}

void optimizer_look_ahead(const optimizer_settings *settings, const tensor_list *tensors,
                          gradlab_state *state, void *parameters)
{
    const gradlab_optimizer *rule = settings->rule.member;
    if (!rule->look_ahead)
        return;
    gradlab_tensor_update update = {&settings->rule.settings,
                                    .number = (int64_t)*state_number(state, "steps") + 1};
    for (int i = 0; i < tensors->count; i++) {
        update.parameters = tensor_list_view(tensors, i, parameters);
        update.state = state_of(state, &update.parameters);
        rule->look_ahead(&update);
    }
}

static void clip_and_decay(const gradlab_optimizer *rule, const gradlab_tensor_update *update)
{
    if (update->gradient_scale != 1)
        gradlab_assign(&update->gradient, update->gradient_scale, &update->gradient);
    if (update->weight_decay > 0 && rule->decouples_decay)
        gradlab_assign(&update->parameters, 1 - update->rate * update->weight_decay, &update->parameters);
    else if (update->weight_decay > 0)
        gradlab_add(&update->gradient, update->weight_decay, &update->parameters);
}

void optimizer_step(const optimizer_settings *settings, const tensor_list *tensors, gradlab_state *state,
                    void *parameters, void *gradient, double rate)
{
    const gradlab_optimizer *rule = settings->rule.member;
    gradlab_tensor_update update = {
        &settings->rule.settings, .rate = rate, .number = (int64_t)(*state_number(state, "steps") += 1),
        .gradient_scale = 1, .weight_decay = settings->weight_decay > 0 ? settings->weight_decay : 0};
    float_mode usual = subnormals_flush();
    if (settings->clip > 0) {
        gradlab_tensor whole = tensor_list_whole(tensors, gradient);
        update.gradient_scale = fmin(1, settings->clip / (euclidean_length(&whole) + 1e-6));
    }
    for (int i = 0; i < tensors->count; i++) {
        update.parameters = tensor_list_view(tensors, i, parameters);
        update.gradient = tensor_list_view(tensors, i, gradient);
        update.state = state_of(state, &update.parameters);
        if (!rule->fused)
            clip_and_decay(rule, &update);
        rule->step(&update);
    }
    subnormals_restore(usual);
}

double optimizer_flops(const optimizer_settings *settings, const tensor_list *tensors)
{
    const gradlab_optimizer *rule = settings->rule.member;
    double flops = (double)tensors->cells * (3 * (settings->clip > 0) + 2 * (settings->weight_decay > 0));
    for (int i = 0; i < tensors->count; i++) {
        const gradlab_tensor *tensor = &tensors->places[i].tensor;
        flops += rule->flops ? rule->flops(&settings->rule.settings, tensor)
                             : rule->flops_per_cell * (double)tensor->count;
    }
    if (!(flops >= 0 && flops < INFINITY))
        misuse_by("optimizer", rule->about.name, "needs `flops` that are finite and not negative");
    return flops;
}
