#include "advice/exercise.h"

#include "advice/plans.h"
#include "collectives/algorithm.h"
#include "plugins/registry.h"
#include "support/random.h"

static void draw(json_t *settings, const char *name, uint64_t seed, const char *const *choices)
{
    random_stream stream = random_open(seed, name, 0, 0);
    const char *choice = choices[random_below(&stream, g_strv_length((char **)choices))];
    if (!json_object_get(settings, name))
        json_object_set_new(settings, name, json_string(choice));
}

static bool makes_a_fair_problem(const collective_op *op, const collective_algorithm *algorithm)
{
    collective_request request = collective_request_of_bytes(4, 1);
    collective_plan plan = collective_plan_of(op, algorithm, &request);
    return algorithm_competes(algorithm, &request) && !collective_cost_of(&plan).is_bound;
}

void exercise_draw(json_t *settings, const collective_op *op, uint64_t seed)
{
    g_autoptr(GPtrArray) algorithms = g_ptr_array_new();
    for (const member *const *each = registry_family(op->algorithms)->members; *each; each++)
        if (makes_a_fair_problem(op, (const collective_algorithm *)*each))
            g_ptr_array_add(algorithms, (char *)(*each)->name);
    g_ptr_array_add(algorithms, NULL);
    draw(settings, "algorithm", seed, (const char *const *)algorithms->pdata);
    /* Every machine count divides every size, so that no block is padded. */
    draw(settings, "machines", seed,
         (const char *const[]){"4", "5", "8", "10", "16", "20", "32", "40", "64", "100", NULL});
    draw(settings, "size", seed,
         (const char *const[]){"8kB", "16kB", "80kB", "400kB", "1MB", "4MB", "20MB", "100MB", NULL});
    draw(settings, "latency", seed,
         (const char *const[]){"2us", "10us", "50us", "100us", "500us", "1ms", "20ms", NULL});
    draw(settings, "bandwidth", seed,
         (const char *const[]){"100Mbps", "1Gbps", "10Gbps", "40Gbps", "100Gbps", NULL});
}
