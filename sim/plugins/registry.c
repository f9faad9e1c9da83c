#include "plugins/registry.h"

#include "codecs/codec.h"
#include "methods/methods.h"
#include "optimizers/optimizer.h"
#include "plugins/descriptors.h"
#include "plugins/flags.h"
#include "ps/tables/priority.h"
#include "workloads/workloads.h"

typedef struct {
    family whole; /* first, so that a pointer to one is a pointer to the other */
    const family *built_in;
    const member *members[REGISTRY_MOST_MEMBERS + 1];
    size_t count;
} open_family;

struct gradlab_registry {
    GPtrArray *families; /* of open_family */
    GPtrArray *history;  /* the open_family of each member, in the order of their coming */
    bool open;

    /* Only while a plug-in adds its members. The built-in ones are checked by a test instead. */
    GHashTable *options;
    const char *stack_top;
    GError *refusal;
};

static open_family *find(const gradlab_registry *self, const family *built_in)
{
    for (guint i = 0; i < self->families->len; i++)
        if (((open_family *)self->families->pdata[i])->built_in == built_in)
            return self->families->pdata[i];
    return NULL;
}

static const member *const *open_up(gradlab_registry *self, const family *built_in)
{
    open_family *made = g_new(open_family, 1);
    *made = (open_family){{built_in->noun, made->members}, built_in};
    g_ptr_array_add(self->families, made);
    return built_in->members;
}

static void put(gradlab_registry *self, const family *built_in, const member *added)
{
    open_family *into = find(self, built_in);
    g_assert(into->count < REGISTRY_MOST_MEMBERS);
    into->members[into->count++] = added;
    g_ptr_array_add(self->history, into);
}

#define ADD_BUILT_IN(self, list, call, ...)                                                                  \
    for (const member *const *each = open_up(self, list); *each; each++)                                     \
    call(self, ##__VA_ARGS__, (const void *)*each)

static void *start(void *registry)
{
    gradlab_registry *self = registry;
    *self = (gradlab_registry){g_ptr_array_new(), g_ptr_array_new(), .open = true};
    ADD_BUILT_IN(self, &workloads, gradlab_add_workload);
    ADD_BUILT_IN(self, &methods, gradlab_add_method);
    ADD_BUILT_IN(self, &optimizers, gradlab_add_optimizer);
    ADD_BUILT_IN(self, &codecs, gradlab_add_codec);
    ADD_BUILT_IN(self, &ps_priorities, gradlab_add_priority);
    for (const member *const *op = collective_ops.members; *op; op++)
        ADD_BUILT_IN(self, ((const collective_op *)*op)->algorithms, gradlab_add_algorithm, (*op)->name);
    ADD_BUILT_IN(self, &server_rules, put, &server_rules);
    self->open = false;
    return self;
}

static gradlab_registry *the_registry(void)
{
    static gradlab_registry registry;
    static GOnce once = G_ONCE_INIT;
    return g_once(&once, start, &registry);
}

const family *registry_family(const family *built_in)
{
    const open_family *found = find(the_registry(), built_in);
    return found ? &found->whole : built_in;
}

static bool is_on_stack(const gradlab_registry *self, const void *address)
{
    return (uintptr_t)address > (uintptr_t)__builtin_frame_address(0) &&
           (uintptr_t)address < (uintptr_t)self->stack_top;
}

static bool check_place(const gradlab_registry *self, const open_family *into, const member *added,
                        GError **error)
{
    if (is_on_stack(self, added) || is_on_stack(self, added->flags))
        return fail_input(error, "its descriptor and its flags must be static, to outlive the call");
    bool of_servers = into->built_in == &optimizers && family_find(&server_rules, added->name, NULL);
    if (of_servers || family_find(&into->whole, added->name, NULL))
        return fail_input(error, "that name is taken by another %s", into->whole.noun);
    if (into->count == REGISTRY_MOST_MEMBERS)
        return fail_input(error, "a family has at most %d members", REGISTRY_MOST_MEMBERS);
    /* Without the last, the server rules, whose flags are the optimizers' own. */
    const taken_names taken = {self->options, (const family *const *)self->families->pdata,
                               self->families->len - 1};
    return flags_check(added, &into->whole, &taken, error);
}

/* Whether there is any point in looking at the descriptor. */
static bool may_add(const char *call, gradlab_registry *registry, const void *descriptor)
{
    misuse_if_null_in(call, registry);
    if (!registry->open)
        misuse_in(call, "can be called only in the body of GRADLAB_PLUGIN");
    if (!registry->refusal && !descriptor)
        return fail_input(&registry->refusal, "%s was given no descriptor", call);
    return !registry->refusal;
}

static void add(const char *call, gradlab_registry *self, const family *built_in, const member *added,
                descriptor_check *check)
{
    if (!may_add(call, self, added))
        return;
    open_family *into = find(self, built_in);
    GError **error = &self->refusal;
    if (self->options && !(check_about(added, error) && check(added, built_in, error) &&
                           check_place(self, into, added, error))) {
        g_prefix_error(error, "%s refuses '%s': ", call, added->name ? added->name : "");
        return;
    }
    put(self, built_in, added);
}

void gradlab_add_workload(gradlab_registry *registry, const gradlab_workload *workload)
{
    add(__func__, registry, &workloads, (const member *)workload, check_workload);
}

void gradlab_add_method(gradlab_registry *registry, const gradlab_method *method)
{
    add(__func__, registry, &methods, (const member *)method, check_method);
}

void gradlab_add_optimizer(gradlab_registry *registry, const gradlab_optimizer *optimizer)
{
    add(__func__, registry, &optimizers, (const member *)optimizer, check_optimizer);
    /* A server has no say in where gradients are taken. */
    if (registry->options && !registry->refusal && !optimizer->look_ahead)
        put(registry, &server_rules, &optimizer->about);
}

void gradlab_add_codec(gradlab_registry *registry, const gradlab_codec *codec)
{
    add(__func__, registry, &codecs, (const member *)codec, check_codec);
}

void gradlab_add_priority(gradlab_registry *registry, const gradlab_priority *priority)
{
    add(__func__, registry, &ps_priorities, (const member *)priority, check_priority);
}

void gradlab_add_algorithm(gradlab_registry *registry, const char *operation,
                           const gradlab_algorithm *algorithm)
{
    if (!may_add(__func__, registry, algorithm))
        return;
    const collective_op *op = family_find(&collective_ops, operation ? operation : "", &registry->refusal);
    if (op)
        add(__func__, registry, op->algorithms, &algorithm->about, check_algorithm);
    else
        g_prefix_error(&registry->refusal, "%s was given an ", __func__);
}

bool registry_admit(void (*add_members)(gradlab_registry *registry), GHashTable *options, GError **error)
{
    gradlab_registry *self = the_registry();
    size_t before = registry_size();
    self->options = options;
    self->stack_top = __builtin_frame_address(0);
    self->open = true;
    add_members(self);
    self->open = false;
    self->options = NULL;
    self->stack_top = NULL;
    if (!self->refusal)
        return registry_size() > before || fail_input(error, "the body of its GRADLAB_PLUGIN adds nothing");
    registry_shrink(before);
    g_propagate_error(error, g_steal_pointer(&self->refusal));
    return false;
}

size_t registry_size(void)
{
    return the_registry()->history->len;
}

void registry_shrink(size_t size)
{
    for (GPtrArray *history = the_registry()->history; history->len > size;) {
        open_family *from = g_ptr_array_steal_index(history, history->len - 1);
        from->members[--from->count] = NULL;
    }
}
