/* Training gives the same bytes and times on any number of threads. CI also runs this under ThreadSanitizer.
 */
#include "support/train.h"

static training *train_on(training_settings settings, const dataset *data, pool *threads)
{
    training *run = train_prepare(settings, data);
    run->threads = threads;
    return train_finish(run, 3);
}

/* A batch has enough flops to go to another thread. */
static void test_method(const void *flags)
{
    g_auto(GStrv) words = g_strsplit(flags, " ", 2);
    training_settings settings =
        train_defaults("mlp", words[0], (const char *[]){"generated:classification,rows=960", NULL});
    train_assign(&settings.workload, "shape=96x96");
    train_assign(&settings.method, "%s", words[1] ? words[1] : "");
    settings.workers = 3;
    settings.batch = 80;
    settings.local_steps = 3;
    settings.clocks_per_pass = 4;
    settings.stop.passes = 2;
    g_autoptr(dataset) data = train_load(&settings);
    g_autoptr(pool) threads = pool_new(3);
    g_autoptr(training) alone = train_on(settings, data, NULL);
    g_autoptr(training) together = train_on(settings, data, threads);
    g_assert_cmpfloat(settings.batch * alone->layout.flops_per_sample, >=, alone->layout.thread_flops);
    g_assert_true(train_same_model(alone, together));
    g_assert_cmpfloat(train_objective(alone), ==, train_objective(together));
    g_assert_cmpfloat(training_last_point(alone->current)->elapsed_s, ==,
                      training_last_point(together->current)->elapsed_s);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    static const char *const runs[] = {"gd",     "local-sgd", "gossip",
                                       "backup", "ps",        "diloco islands=2 fragments=2"};
    for (size_t i = 0; i < G_N_ELEMENTS(runs); i++) {
        g_autofree char *path = g_strdelimit(g_strconcat("/threads/", runs[i], NULL), " ", '-');
        g_test_add_data_func(path, runs[i], test_method);
    }
    return g_test_run();
}
