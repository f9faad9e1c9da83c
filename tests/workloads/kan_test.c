#include "support/refusal.h"
#include "support/train.h"
#include "workloads/kan/kan.h"

enum { MOST = 10 }; /* layers, units and nodes of the plain network */

/* The method as it is published: doubles, the file's units, and a domain for every edge. */
typedef struct {
    int nodes, cell;
    double low, high, values[MOST], fraction;
} plain_edge;

typedef struct {
    int depth, inputs[MOST], units[MOST];
    plain_edge edges[MOST][MOST][MOST]; /* by layer, unit and input */
} plain_network;

/* From what --output writes, in which the inputs of a unit come in order. */
static plain_network *plain_read(const training *run, const training_state *state)
{
    g_autoptr(GString) csv = g_string_new(NULL);
    trainer_of(&run->settings)->write(run, state, csv);
    plain_network *self = g_new0(plain_network, 1);
    g_auto(GStrv) lines = g_strsplit(g_strchomp(csv->str), "\n", 0);
    double last_x = INFINITY;
    for (char **line = lines + 1; *line; line++) {
        g_auto(GStrv) cells = g_strsplit(*line, ",", 0);
        int layer = atoi(cells[0]) - 1, unit = atoi(cells[1]) - 1;
        double x = atof(cells[3]);
        if (unit >= self->units[layer])
            self->inputs[layer] = 0;
        self->depth = layer + 1;
        self->units[layer] = unit + 1;
        self->inputs[layer] += x < last_x || !self->inputs[layer];
        plain_edge *edge = &self->edges[layer][unit][self->inputs[layer] - 1];
        edge->low = edge->nodes ? edge->low : x;
        edge->high = last_x = x;
        edge->values[edge->nodes++] = atof(cells[4]);
    }
    return self;
}

static double plain_value(plain_edge *edge, double x, bool learning)
{
    if (learning && (x < edge->low || x > edge->high)) {
        double low = fmin(x, edge->low), high = fmax(x, edge->high);
        edge->low = low - (high - low) / 100;
        edge->high = high + (high - low) / 100;
    }
    double place =
        (CLAMP(x, edge->low, edge->high) - edge->low) / (edge->high - edge->low) * (edge->nodes - 1);
    edge->cell = MIN((int)place, edge->nodes - 2);
    edge->fraction = place - edge->cell;
    return (1 - edge->fraction) * edge->values[edge->cell] + edge->fraction * edge->values[edge->cell + 1];
}

static double plain_residual(plain_network *self, const examples *rows, size_t row, bool learning)
{
    double values[MOST + 1][MOST] = {0};
    memcpy(values[0], rows->values + row * rows->features, rows->features * sizeof(double));
    for (int l = 0; l < self->depth; l++)
        for (int k = 0; k < self->units[l]; k++)
            for (int j = 0; j < self->inputs[l]; j++)
                values[l + 1][k] +=
                    plain_value(&self->edges[l][k][j], values[l][j], learning) / self->inputs[l];
    return rows->targets[row] - values[self->depth][0];
}

static void plain_learn(plain_network *self, const examples *rows, size_t row, double step)
{
    double deltas[MOST + 1][MOST] = {0};
    deltas[self->depth][0] = step * plain_residual(self, rows, row, true);
    for (int l = self->depth - 1; l >= 0; l--)
        for (int k = 0; k < self->units[l]; k++)
            for (int j = 0; j < self->inputs[l]; j++) {
                plain_edge *edge = &self->edges[l][k][j];
                double *pair = &edge->values[edge->cell], delta = deltas[l + 1][k];
                deltas[l][j] += (pair[1] - pair[0]) * (edge->nodes - 1) / (edge->high - edge->low) * delta;
                pair[0] += (1 - edge->fraction) * delta;
                pair[1] += edge->fraction * delta;
            }
}

static void plain_pass(plain_network *self, const training *run)
{
    const examples *rows = kan_data_of(run)->rows;
    g_autofree uint32_t *order = g_new(uint32_t, rows->rows);
    learner_shuffle(&(learner){.run = run, .items = run->shards->order, .item_count = rows->rows}, order);
    for (size_t first = 0; first < rows->rows;
         first += WORKLOAD_SETTINGS(kan_settings, &run->settings)->candidates) {
        uint32_t worst = order[first];
        for (size_t i = first;
             i < MIN(first + WORKLOAD_SETTINGS(kan_settings, &run->settings)->candidates, rows->rows); i++)
            if (fabs(plain_residual(self, rows, order[i], false)) >
                fabs(plain_residual(self, rows, worst, false)))
                worst = order[i];
        plain_learn(self, rows, worst, run->settings.local.step);
    }
}

/* Returns how far the domains stretched. */
static double check_exactness(const char *method_name, const char *shape, const char *nodes, int candidates)
{
    training_settings settings =
        train_defaults("kan", method_name, (const char *[]){"generated:determinant,order=2,rows=41", NULL});
    settings.workers = settings.stop.passes = 1;
    WORKLOAD_SETTINGS(kan_settings, &settings)->shape = shape;
    WORKLOAD_SETTINGS(kan_settings, &settings)->nodes = nodes;
    WORKLOAD_SETTINGS(kan_settings, &settings)->candidates = candidates;
    settings.local_steps = 7;
    settings.local.step = 0.7;
    g_autoptr(dataset) data = train_load(&settings);
    g_autoptr(training) run = train(settings, data);
    g_autofree plain_network *expected = plain_read(run, run->start), *found = plain_read(run, run->current);
    plain_pass(expected, run);
    const kan_data *own = kan_data_of(run);
    double range = own->ranges[own->features], squares = 0, widest = 0;
    for (int l = 0; l < expected->depth; l++)
        for (int k = 0; k < expected->units[l]; k++)
            for (int j = 0; j < expected->inputs[l]; j++) {
                const plain_edge *a = &expected->edges[l][k][j], *b = &found->edges[l][k][j];
                g_assert_cmpfloat_with_epsilon(a->low, b->low, 1e-4 * range);
                g_assert_cmpfloat_with_epsilon(a->high, b->high, 1e-4 * range);
                for (int node = 0; node < a->nodes; node++)
                    g_assert_cmpfloat_with_epsilon(a->values[node], b->values[node], 1e-4 * range);
                widest = fmax(widest, (a->high - a->low) / range);
            }
    for (size_t row = 0; row < data->samples; row++)
        squares += pow(plain_residual(expected, own->rows, row, false), 2);
    g_assert_cmpfloat_with_epsilon(train_objective(run), sqrt(squares / (double)data->samples), 1e-4 * range);
    return widest;
}

static void equals_a_plain_implementation(void)
{
    for (const char *const *name = (const char *[]){"local-sgd", "ps", "threads", NULL}; *name; name++) {
        check_exactness(*name, "1", "4", 1);
        g_assert_cmpfloat(check_exactness(*name, "10x1", "3x5", 1), >, 1.03);
        check_exactness(*name, "9x3x1x1", "3x2x3x2", 1);
        check_exactness(*name, "10x1", "3x5", 3);
    }
}

static double test_pearson(const training *run)
{
    json_auto_t *row = json_object();
    train_add_metrics(run, row);
    return json_real_value(json_object_get(row, "test_pearson"));
}

/* The published benchmark. `-m slow` runs five seeds. */
static void learns_determinants(void)
{
    training_settings settings =
        train_defaults("kan", "local-sgd", (const char *[]){"generated:determinant", NULL});
    settings.data.test = "generated:determinant,rows=20000,sample=1";
    settings.stop.passes = 15;
    g_autoptr(dataset) data = train_load(&settings);
    for (settings.seed = 1; settings.seed <= (g_test_slow() ? 5 : 1); settings.seed++)
        for (settings.workers = 1; settings.workers <= 8; settings.workers += 7) {
            g_autoptr(training) run = train(settings, data);
            g_assert_cmpfloat(test_pearson(run), >=, 0.97);
        }
}

static double flops_of_a_pass(int candidates)
{
    training_settings settings =
        train_defaults("kan", "local-sgd", (const char *[]){"generated:triangle,rows=400", NULL});
    settings.workers = settings.stop.passes = 1;
    settings.local_steps = 400;
    WORKLOAD_SETTINGS(kan_settings, &settings)->candidates = candidates;
    g_autoptr(dataset) data = train_load(&settings);
    g_autoptr(training) run = train(settings, data);
    g_assert_cmpint(training_last_point(run->current)->samples, ==, 400);
    return training_last_point(run->current)->tally.compute_s * settings.cluster.speed_flops;
}

/* A multiply and an add for each of two nodes, on 6 x 70 + 70 edges. */
static void scoring_is_charged_and_counted(void)
{
    g_assert_cmpfloat(flops_of_a_pass(400), >, 400 * 4 * 490);
    g_assert_cmpfloat(flops_of_a_pass(400), <, flops_of_a_pass(1));
    g_assert_cmpfloat(flops_of_a_pass(2), >, flops_of_a_pass(1));
}

static void refuses_bad_shapes(void)
{
    const char *const cases[][3] = {
        {"70x", "3x30", "--shape 70x is not"},     {"", "3", "--shape  is not"},
        {"70x1", "1x30", "numbers from 2"},        {"70", "3", "must end in 1"},
        {"8x8x1", "3x30", "each of the 3 layers"}, {"99999x99999x1", "2x2x2", "the limit is"}};
    training_settings settings =
        train_defaults("kan", "local-sgd", (const char *[]){"generated:triangle,rows=9", NULL});
    g_autoptr(dataset) data = train_load(&settings);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        WORKLOAD_SETTINGS(kan_settings, &settings)->shape = cases[i][0];
        WORKLOAD_SETTINGS(kan_settings, &settings)->nodes = cases[i][1];
        g_assert_false(training_resolve(&settings, data, &error));
        assert_refused(error, cases[i][2]);
    }
}

static void reports_divergence(void)
{
    training_settings settings =
        train_defaults("kan", "local-sgd", (const char *[]){"generated:triangle,rows=2000", NULL});
    settings.local.step = 50;
    g_autoptr(dataset) data = train_load(&settings);
    g_autoptr(training) run = train(settings, data);
    g_assert_cmpint(run->status, ==, TRAINING_DIVERGED);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/kan/exact", equals_a_plain_implementation);
    g_test_add_func("/kan/selection", scoring_is_charged_and_counted);
    g_test_add_func("/kan/shapes", refuses_bad_shapes);
    g_test_add_func("/kan/divergence", reports_divergence);
    g_test_add_func("/kan/determinants", learns_determinants);
    return g_test_run();
}
