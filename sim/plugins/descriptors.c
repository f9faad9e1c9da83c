#include "plugins/descriptors.h"

#include "gradlab/plugin.h"
#include "plugins/flags.h"

#include <math.h>

#define NEEDS(descriptor, field) ((descriptor)->field || fail_input(error, "it has no ." #field))
#define NEEDS_AMOUNT(descriptor, field)                                                                      \
    (((descriptor)->field >= 0 && isfinite((descriptor)->field)) ||                                          \
     fail_input(error, "its ." #field " must be finite and not negative"))

bool check_about(const member *about, GError **error)
{
    if (!about->name)
        return fail_input(error, "it has no .about.name");
    if (!name_check(about->name, error))
        return false;
    if (g_str_equal(about->name, "all"))
        return fail_input(error, "that name stands for the whole family");
    return (about->summary && g_utf8_validate(about->summary, -1, NULL)) ||
           fail_input(error, "it needs an .about.summary, a phrase in UTF-8 for help");
}

bool check_optimizer(const member *descriptor, G_GNUC_UNUSED const family *built_in, GError **error)
{
    const gradlab_optimizer *self = (const gradlab_optimizer *)descriptor;
    return NEEDS(self, step) && NEEDS_AMOUNT(self, flops_per_cell) && NEEDS_AMOUNT(self, usual_step);
}

bool check_codec(const member *descriptor, G_GNUC_UNUSED const family *built_in, GError **error)
{
    const gradlab_codec *self = (const gradlab_codec *)descriptor;
    if (!NEEDS(self, size_bytes) || !NEEDS(self, encode) || !NEEDS(self, add))
        return false;
    if (self->phases < 0)
        return fail_input(error, "it has %d phases", self->phases);
    return self->phases <= 1 || (self->summation && self->receive) ||
           fail_input(error, "it has %d phases, and so needs .summation and .receive", self->phases);
}

bool check_workload(const member *descriptor, G_GNUC_UNUSED const family *built_in, GError **error)
{
    const gradlab_workload *self = (const gradlab_workload *)descriptor;
    if (self->trainer)
        return true;
    if ((unsigned)self->data > GRADLAB_WINDOWS)
        return fail_input(error, "its .data is no gradlab_data_kind");
    if (!member_reads(descriptor, "data"))
        return fail_input(error, "it would get no --data; set its .about.reads to %s",
                          self->data == GRADLAB_WINDOWS ? "GRADLAB_TEXT_OPTIONS" : "GRADLAB_SAMPLE_OPTIONS");
    for (int i = 0; i < GRADLAB_MOST_METRICS && self->metrics[i]; i++)
        if (!field_check(self->metrics[i], error))
            return false;
    return NEEDS(self, setup) && NEEDS(self, gradient) && NEEDS(self, evaluate) &&
           (self->data != GRADLAB_WINDOWS || NEEDS(self, window));
}

bool check_method(const member *descriptor, G_GNUC_UNUSED const family *built_in, GError **error)
{
    const gradlab_method *self = (const gradlab_method *)descriptor;
    if (self->federation && !member_reads(&self->about, "outer-optimizer"))
        return fail_input(error, "it is federated, so its .reads needs GRADLAB_FEDERATION_OPTIONS");
    return self->protocol || self->federation || NEEDS(self, round);
}

bool check_priority(const member *descriptor, G_GNUC_UNUSED const family *built_in, GError **error)
{
    const gradlab_priority *self = (const gradlab_priority *)descriptor;
    return NEEDS(self, score) && NEEDS_AMOUNT(self, flops_per_cell);
}

bool check_algorithm(const member *descriptor, const family *built_in, GError **error)
{
    const gradlab_algorithm *self = (const gradlab_algorithm *)descriptor;
    const collective_op *const *op = (const collective_op *const *)collective_ops.members;
    while ((*op)->algorithms != built_in)
        op++;
    if (descriptor->flags)
        return fail_input(error, "a collective algorithm takes no flags; add one algorithm for each variant");
    if (self->needs_commutativity && !(*op)->reduces)
        return fail_input(error, "it sets .needs_commutativity, but %s combines nothing", (*op)->about.name);
    if (self->blocks && (*op)->carries != COLLECTIVE_VECTOR)
        return fail_input(error, "it has .blocks, but %s always has one block per rank", (*op)->about.name);
    if (self->fill_rounds && !self->blocks)
        return fail_input(error, "it has .fill_rounds, so it is a pipeline, and that needs .blocks");
    if (self->most_machines < 0)
        return fail_input(error, "its .most_machines is negative");
    return NEEDS(self, rounds) && NEEDS(self, schedule) && NEEDS(self, cost) && NEEDS(self, idea);
}
