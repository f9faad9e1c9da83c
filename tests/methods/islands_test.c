/* Islands and streaming: against the methods that they generalize, and against the rule written out serially.
 */
#include "options/option.h"
#include "support/train.h"

static const char *const regression[] = {"generated:regression,rows=103", NULL};
static const char *const classification[] = {"generated:classification,rows=103", NULL};

static training_settings settings_of(const char *workload, const char *method, const char *flags)
{
    training_settings settings = train_defaults(workload, method, classification);
    train_assign(&settings.method, "%s", flags);
    settings.workers = 5;
    settings.batch = 4;
    settings.local_steps = 5;
    settings.local.step = 0.05;
    settings.stop.passes = 4;
    settings.stop.tolerance = 0;
    return settings;
}

static void assert_same_model(training_settings one, training_settings other, bool same)
{
    g_autoptr(dataset) data = train_load(&one);
    g_autoptr(training) first = train(one, data);
    g_autoptr(training) second = train_finish(train_prepare(other, data), 7);
    g_assert_cmpfloat(train_objective(first), <,
                      g_array_index(first->current->curve, training_point, 0).objective);
    g_assert_cmpint(train_same_model(first, second), ==, same);
}

/* A mixing that rounds to nothing takes the run through all the code of islands and fragments. */
static void an_island_per_worker_is_the_plain_method(void)
{
    for (const char *const *method = (const char *[]){"local-sgd", "diloco", NULL}; *method; method++) {
        for (const member *const *codec = codecs.members; *codec; codec++) {
            training_settings plain = settings_of("softmax", *method, "");
            training_settings streamed =
                settings_of("softmax", *method, "islands=5 fragments=1 overlap-steps=0 mixing=1e-300");
            plain.exchange.how.codec = streamed.exchange.how.codec = choice_of(*codec, NULL);
            assert_same_model(plain, streamed, true);
        }
        training_settings plain = settings_of("logistic", *method, "");
        assert_same_model(plain, settings_of("logistic", *method, "islands=5 mixing=1e-300"), true);
        assert_same_model(plain, settings_of("logistic", *method, "islands=4"), false);
    }
}

static void one_island_is_gradient_descent(void)
{
    for (const char *const *workload = (const char *[]){"logistic", "mlp", NULL}; *workload; workload++) {
        for (const char *const *rule = (const char *[]){"sgd", "adam", NULL}; *rule; rule++) {
            training_settings gd = settings_of(*workload, "gd", "");
            training_settings island = settings_of(*workload, "local-sgd", "islands=1");
            gd.local.rule = island.local.rule = train_choice(&optimizers, *rule, NULL);
            gd.local.step = island.local.step = 0.002;
            assert_same_model(gd, island, true);
        }
    }
}

/* Sample s pulls cell j towards pull_to(s, j), with a stiffness of its own. */
enum { CELLS = 6, MOST_ISLANDS = 7 };

static double pull(uint32_t sample, int cell, double value)
{
    return (1 + sample % 5) * (value - (sample * (cell + 2) % 7));
}

static void *setup(gradlab_model *model, G_GNUC_UNUSED const void *settings,
                   G_GNUC_UNUSED const gradlab_samples *samples)
{
    model->kind = GRADLAB_DOUBLES;
    model->forward_flops = 1e4;
    gradlab_add_tensor(model, (gradlab_tensor){.name = "matrix", .axes = 2, .shape = {2, 2}}, 1e4);
    gradlab_add_tensor(model, (gradlab_tensor){.name = "vector", .axes = 1, .shape = {2}}, 1e4);
    return NULL;
}

static void gradient(G_GNUC_UNUSED const void *constants, const void *parameters, const gradlab_batch *batch,
                     void *result)
{
    for (int cell = 0; cell < CELLS; cell++) {
        double sum = 0;
        for (size_t i = 0; i < batch->count; i++)
            sum += pull(batch->indices[i], cell, ((const double *)parameters)[cell]);
        ((double *)result)[cell] = sum / (double)batch->count;
    }
}

static void evaluate(G_GNUC_UNUSED const void *constants, G_GNUC_UNUSED const void *parameters,
                     const gradlab_batch *batch, double *sums)
{
    sums[0] += (double)batch->count;
}

static const gradlab_workload springs = {
    {"springs", "a quadratic"}, GRADLAB_TARGETS, .setup = setup, .gradient = gradient, .evaluate = evaluate};

typedef struct {
    int workers, islands, fragments, overlap;
    double mixing;
    int firsts[MOST_ISLANDS + 1]; /* of each island's workers */
    int sends[3];                 /* the step of a round after which each fragment sets off */
} scenario;

enum { LOCAL_STEPS = 8, ROUNDS = 3 };
static const double RATE = 0.05;

/* Cells do not depend on each other, so one at a time. An island steps on all its samples together. */
static double by_the_rule(const scenario *given, const partition *shards, int cell)
{
    double shared = 0, velocity = 0, mean_move = 0, own[MOST_ISLANDS] = {0};
    int send = given->sends[cell * given->fragments / CELLS];
    for (int step = 0; step < ROUNDS * LOCAL_STEPS; step++) {
        int done = step % LOCAL_STEPS + 1;
        mean_move = done == send ? 0 : mean_move;
        for (int i = 0; i < given->islands; i++) {
            size_t from = shards->starts[given->firsts[i]], to = shards->starts[given->firsts[i + 1]];
            double sum = 0;
            for (size_t at = from; at < to; at++)
                sum += pull(shards->order[at], cell, own[i]);
            own[i] -= RATE * sum / (double)(to - from);
            if (done == send)
                mean_move += (own[i] - shared) * (double)(to - from) / (double)shards->starts[given->workers];
        }
        if (done != send + given->overlap)
            continue;
        velocity = 0.9 * velocity - mean_move;
        shared -= 0.7 * (0.9 * velocity - mean_move);
        for (int i = 0; i < given->islands; i++)
            own[i] = given->mixing * own[i] + (1 - given->mixing) * shared;
    }
    return shared;
}

static void diloco_follows_its_rule(void)
{
    static const scenario scenarios[] = {
        {7, 3, 1, 0, 0, {0, 3, 5, 7}, {8}},          {7, 1, 1, 2, 0.5, {0, 7}, {6}},
        {4, 4, 3, 0, 0, {0, 1, 2, 3, 4}, {3, 6, 8}}, {4, 4, 3, 2, 0.5, {0, 1, 2, 3, 4}, {2, 4, 6}},
        {5, 2, 3, 5, 0.25, {0, 3, 5}, {1, 2, 3}},    {5, 4, 3, 7, 0, {0, 2, 3, 4, 5}, {1, 1, 1}}};
    for (const scenario *each = scenarios; each < scenarios + G_N_ELEMENTS(scenarios); each++) {
        training_settings settings = train_defaults("linear", "diloco", regression);
        settings.workload = choice_of(&springs, NULL);
        train_assign(&settings.method, "islands=%d fragments=%d overlap-steps=%d mixing=%g", each->islands,
                     each->fragments, each->overlap, each->mixing);
        settings.workers = each->workers;
        settings.batch = TRAINING_FULL_BATCH;
        settings.local_steps = LOCAL_STEPS;
        settings.local.step = RATE;
        settings.stop.passes = (int64_t)ROUNDS * LOCAL_STEPS;
        g_autoptr(dataset) data = train_load(&settings);
        for (int schedule = 0; schedule < 4; schedule++) {
            settings.exchange.buckets = 1 + schedule % 2;
            g_autoptr(training) run = train_finish(train_prepare(settings, data), schedule);
            const double *cells = (const double *)run->current->model->tables->storage;
            for (int cell = 0; cell < CELLS; cell++)
                g_assert_cmpfloat_with_epsilon(cells[cell], by_the_rule(each, run->shards, cell), 1e-12);
        }
    }
}

static void every_codec_streams_between_islands(void)
{
    for (const member *const *codec = codecs.members; *codec; codec++) {
        training_settings settings = settings_of("mlp", "diloco", "islands=2 fragments=3 overlap-steps=2");
        train_assign(&settings.workload, "shape=16");
        settings.exchange.how.codec = choice_of(*codec, NULL);
        assert_same_model(settings, settings, true);
    }
}

static void assert_refused(const char *flags, const char *message)
{
    training_settings settings = settings_of("logistic", "diloco", flags);
    g_autoptr(dataset) data = train_load(&settings);
    g_autoptr(GError) error = NULL;
    g_assert_false(training_resolve(&settings, data, &error));
    g_assert_nonnull(strstr(error->message, message));
}

static void refusals(void)
{
    assert_refused("islands=6", "more than the 5 workers");
    assert_refused("overlap-steps=5", "needs --local-steps above it");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/islands/one-per-worker-is-the-plain-method", an_island_per_worker_is_the_plain_method);
    g_test_add_func("/islands/one-is-gradient-descent", one_island_is_gradient_descent);
    g_test_add_func("/islands/diloco-follows-its-rule", diloco_follows_its_rule);
    g_test_add_func("/islands/every-codec-streams", every_codec_streams_between_islands);
    g_test_add_func("/islands/refusals", refusals);
    return g_test_run();
}
