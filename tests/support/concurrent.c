#include "support/concurrent.h"

#include "collectives/collective.h"
#include "net/background.h"
#include "net/group.h"
#include "support/random.h"

enum { CHANNELS = 5, MOST_RANKS = 16 };

/* Two allreduces in turn on one buffer. Channels often have equal sizes, so only their data tells them apart.
 */
typedef struct {
    int channel, members[MOST_RANKS];
    net_group group;
    net *within; /* NULL for a rank outside the group */
    collective_plan plan;
    collective_scratch scratch;
    double *vector;
    size_t count;
    net_background *background;
    net_request *first;
} lane;

static void shuffle(int *values, int count, random_stream *random)
{
    for (int i = 0; i < count; i++) {
        int other = (int)random_below(random, i + 1);
        values[i] = i;
        values[i] = values[other];
        values[other] = i;
    }
}

static void lane_init(lane *self, net *world, int channel, uint64_t seed)
{
    random_stream shared = random_open(seed, "lane", 0, channel);
    *self = (lane){channel, .count = random_below(&shared, 3) ? 7 : 20011};
    shuffle(self->members, world->size, &shared);
    int left_out = (int)random_below(&shared, 3), size = MAX(1, world->size - left_out);
    self->within = net_group_init(&self->group, world, (net_members){size, .list = self->members}, channel);
    const member *const *algorithms = collective_allreduce.algorithms->members;
    const member *chosen = algorithms[random_below(&shared, g_strv_length((char **)algorithms))];
    collective_request request = {
        .machines = size, .count = self->count, .reduction = &gradlab_sum_double, .flops_per_element = 1};
    g_autoptr(GError) error = NULL;
    collective_plan_init(&self->plan, &collective_allreduce, chosen->name, &request, &error);
    g_assert_no_error(error);
    self->vector = g_new(double, self->count);
    for (size_t i = 0; i < self->count; i++)
        self->vector[i] = (world->rank + 1.0) * (double)(i + 1) * (channel + 1);
}

static void add_twice(net *within, void *context)
{
    lane *self = context;
    collective_run(&self->plan, within, self->vector, &self->scratch);
    net_compute(within, 1e4);
    collective_run(&self->plan, within, self->vector, &self->scratch);
}

/* Returns the request that ends the lane. */
static net_request *lane_start(lane *self, bool in_background)
{
    if (in_background) {
        self->background = net_background_new(self->within);
        return net_background_start(self->background, add_twice, self);
    }
    self->first = collective_start(&self->plan, self->within, self->vector, &self->scratch);
    return collective_start(&self->plan, self->within, self->vector, &self->scratch);
}

static void lane_check(const lane *self)
{
    double weights = 0;
    for (int i = 0; i < self->within->size; i++)
        weights += self->members[i] + 1;
    for (size_t i = 0; i < self->count; i++)
        g_assert_cmpfloat(self->vector[i], ==,
                          self->within->size * weights * (double)(i + 1) * (self->channel + 1));
}

static void rest(G_GNUC_UNUSED void *context)
{
    g_usleep(20);
}

void concurrent_collectives(net *self, void *seed)
{
    g_assert(self->size <= MOST_RANKS);
    random_stream own = random_open(*(uint64_t *)seed, "order", self->rank, 0);
    lane lanes[CHANNELS];
    net_request *last[CHANNELS] = {0}, *unchecked[CHANNELS] = {0};
    int order[CHANNELS], started = 0;
    shuffle(order, CHANNELS, &own);
    for (int i = 0; i < CHANNELS; i++) {
        lane *each = &lanes[order[i]];
        lane_init(each, self, order[i], *(uint64_t *)seed);
        if (!each->within)
            continue;
        unchecked[order[i]] = last[order[i]] = lane_start(each, random_below(&own, 2));
        started++;
        net_compute_with(self, 1e4 * (double)random_below(&own, 3), rest, NULL);
    }
    net_observe(self, &started, sizeof started);
    for (int done; started-- && (done = net_wait_any(self, unchecked, CHANNELS)) >= 0; unchecked[done] = NULL)
        lane_check(&lanes[done]);
    for (lane *each = lanes; each < lanes + CHANNELS; each++) {
        if (each->first) {
            collective_finish(self, each->first);
            collective_finish(self, last[each->channel]);
        }
        net_background_free(each->background);
        collective_scratch_clear(&each->scratch);
        g_free(each->vector);
    }
}
