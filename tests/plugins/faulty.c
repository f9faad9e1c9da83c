/* A plug-in with the fault that the environment's FAULT names, or with sound members if it names none. */
#include <gradlab/plugin.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is(const char *fault)
{
    return getenv("FAULT") && strcmp(getenv("FAULT"), fault) == 0;
}

static gradlab_registry *kept_registry;

static void step(const gradlab_tensor_update *update)
{
    gradlab_remember_like(update->state, is("no-state-name") ? NULL : "mine", &update->parameters);
    if (is("late"))
        gradlab_add_optimizer(kept_registry, NULL);
    if (is("segfault"))
        raise(SIGSEGV);
    if (is("abort"))
        abort();
    gradlab_add(&update->parameters, -update->rate, &update->gradient);
}

static void *setup(gradlab_model *model, const void *chosen, const gradlab_samples *samples)
{
    (void)chosen, (void)samples;
    gradlab_add_tensor(model,
                       (gradlab_tensor){.name = is("in-setup") ? NULL : "one", .axes = 1, .shape = {1}}, 1);
    model->forward_flops = 1e9; /* worth a thread */
    return NULL;
}

static void gradient(const void *constants, const void *parameters, const gradlab_batch *batch, void *result)
{
    (void)constants, (void)parameters, (void)batch;
    /* Slowly, so that the main thread cannot take every gradient itself. */
    if (is("on-thread") && usleep(10000) == 0 && gettid() != getpid())
        gradlab_uniform(NULL);
    *(float *)result = 0;
}

static void evaluate(const void *constants, const void *parameters, const gradlab_batch *batch, double *sums)
{
    (void)constants, (void)parameters;
    sums[0] += (double)batch->count;
}

static gradlab_workload dense = {{"dense", "one cell", .reads = GRADLAB_SAMPLE_OPTIONS},
                                 GRADLAB_TARGETS,
                                 .setup = setup,
                                 .gradient = gradient,
                                 .evaluate = evaluate};

typedef struct {
    double number;
    int count;
} settings;

static gradlab_flag flags[] = {{"my-number", GRADLAB_NUMBER, offsetof(settings, number), "a number", "1"},
                               {"my-count", GRADLAB_INTEGER, offsetof(settings, count), "a count", "2"},
                               {0}};
static gradlab_optimizer optimizer = {{"mine", "plain steps", GRADLAB_FLAGS(flags, settings)}, step};

static int rounds(const gradlab_shape *shape)
{
    return is("no-rounds") ? 0 : shape->machines - 1;
}

static int blocks(const gradlab_shape *shape)
{
    return is("no-blocks") ? 0 : shape->pieces;
}

/* A broadcast down a line, for a root of 0. */
static void schedule(const gradlab_shape *shape, int rank, int round, gradlab_step *moves)
{
    for (int i = 0; rank == round && i < (is("moves") ? 100 : 1); i++)
        gradlab_add_move(moves, GRADLAB_SEND, is("peer") ? shape->machines : rank + 1, is("block"), 1);
    if (rank == round + 1 && !is("unmatched"))
        gradlab_add_move(moves, is("combines") ? GRADLAB_APPEND : GRADLAB_STORE, round, is("block"), 1);
    moves->same_after = is("unlike") && round == 0;
}

static gradlab_cost cost(const gradlab_shape *shape)
{
    return (gradlab_cost){is("no-text") ? NULL : "(P-1)(L + M/B)", shape->machines - 1, shape->machines - 1};
}

static gradlab_algorithm line = {{"line", "down a line"}, "Each machine tells the next.", .blocks = blocks,
                                 .rounds = rounds,        .schedule = schedule,           .cost = cost};

#define FAULT(name, ...)                                                                                     \
    if (is(name))                                                                                            \
    __VA_ARGS__

static void spoil_flags(void)
{
    FAULT("flag-name", flags[0].name = "--dashed");
    FAULT("kind", flags[0].kind = (gradlab_flag_kind)77);
    FAULT("offset", flags[1].offset = sizeof(settings));
    FAULT("overlap", flags[1].offset = 4);
    FAULT("twice", flags[1].name = flags[0].name);
    FAULT("preset", flags[1].preset = "1.5");
    FAULT("words", flags[1].kind = GRADLAB_WORD);
    FAULT("own-option", flags[0].name = "latency");
    FAULT("own-field", flags[0].name = "latency-s");
    FAULT("prefixed", flags[0].name = "rule");
    FAULT("result", flags[0].name = "objective");
    FAULT("other-family", flags[0].name = "keep");
    FAULT("other-kind", flags[1].name = "beta2");
}

GRADLAB_PLUGIN(registry)
{
    spoil_flags();
    FAULT("no-step", optimizer.step = NULL);
    FAULT("no-name", optimizer.about.name = NULL);
    FAULT("no-summary", optimizer.about.summary = NULL);
    FAULT("name", optimizer.about.name = "a,b");
    FAULT("taken", optimizer.about.name = "adam");
    FAULT("settings", optimizer.about.settings_bytes = GRADLAB_MOST_SETTINGS_BYTES + 1);
    FAULT("reads", optimizer.about.reads = "step nonsense");
    FAULT("presets", optimizer.about.presets = "step=1 nonsense=2");
    FAULT("commutes", line.needs_commutativity = true);
    FAULT("no-data", dense.about.reads = NULL);
    FAULT("metric", dense.metrics[0] = "bytes");
    FAULT("nothing", return );
    FAULT("null", gradlab_add_codec(registry, NULL));
    FAULT("no-registry", gradlab_add_optimizer(NULL, &optimizer));
    gradlab_optimizer on_stack = optimizer;
    kept_registry = registry;
    gradlab_add_optimizer(registry, is("stack") ? &on_stack : &optimizer);
    gradlab_add_workload(registry, &dense);
    gradlab_add_algorithm(registry, is("operation") ? "brodcast" : "broadcast", &line);
}
