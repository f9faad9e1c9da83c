#include "support/contract.h"

#include "ps/worker.h"

/* Twenty bits, which a float holds exactly. */
enum { ERAS = 2, MOST_CLOCKS = 5, SLICES = 2 };

static const char *const table_names[] = {"doubles", "floats", "sparse"};

typedef struct {
    const contract *plan;
    gradlab_worker *worker;
    random_stream random;
    int me, era, clock, slices_done;
    unsigned breaches;
} checker;

static size_t add_doubles(void *value, size_t size, const void *delta, G_GNUC_UNUSED size_t delta_size)
{
    *(double *)value += *(const double *)delta;
    return size;
}

contract *contract_new(uint64_t seed, int ranks)
{
    random_stream random = random_open(seed, "contract", 0, 0);
    contract *self = g_new0(contract, 1);
    ps_config *config = &self->config;
    *config =
        (ps_config){.seed = seed, .functions.merges = {add_doubles}, .quantum_s = 1e-5, .latency_s = 1e-3};
    config->colocated = random_below(&random, 2);
    config->servers = 1 + (int)random_below(&random, ranks ? MIN(ranks - 1, 5) : 5);
    config->workers =
        ranks ? ranks - (config->colocated ? 0 : config->servers) : 1 + (int)random_below(&random, 9);
    config->fan_in = (int[]){0, 0, 1, 2, 3}[random_below(&random, 5)];
    config->staleness = (int[]){0, 0, 1, 2, 3, PS_UNBOUNDED}[random_below(&random, 6)];
    config->push = random_below(&random, 2);
    config->budget_Bps = (double[]){0, 0, 1e6, 1e7, 1e10}[random_below(&random, 5)];
    size_t priorities = 0;
    while (ps_priorities.members[priorities])
        priorities++;
    config->priority.member = ps_priorities.members[random_below(&random, MAX(priorities, 1))];
    self->promised_staleness = config->staleness;

    ps_table_spec specs[G_N_ELEMENTS(table_names)];
    for (size_t kind = 0; kind < G_N_ELEMENTS(specs); kind++)
        /* Wide rows make an early send leave some behind. */
        specs[kind] = (ps_table_spec){table_names[kind], kind, random_below(&random, 4),
                                      config->workers + 300 * random_below(&random, 2)};
    config->initial = self->tables = ps_model_new(specs, G_N_ELEMENTS(specs));
    return self;
}

void contract_free(contract *self)
{
    ps_model_free(self->tables);
    g_free(self);
}

/* Workers clock unequally often, and some not at all. */
static int clocks_of(const contract *plan, int worker, int era)
{
    random_stream random = random_open(plan->config.seed, "clocks", worker, era);
    return (int)random_below(&random, MOST_CLOCKS + 1);
}

static uint32_t bits_before(int era, int64_t clock, int slice)
{
    return (1U << (((int64_t)era * MOST_CLOCKS + CLAMP(clock, 0, MOST_CLOCKS)) * SLICES + slice)) - 1;
}

/* All that a worker ever adds to its cell of a row. The id past the last row stands for its key. */
static uint32_t planned_bits(const contract *plan, int worker, uint32_t id)
{
    random_stream random = random_open(plan->config.seed, "increments", worker, id);
    uint32_t clocked = 0;
    for (int era = 0; era < ERAS; era++)
        clocked |= bits_before(era, clocks_of(plan, worker, era), 0) & ~bits_before(era, 0, 0);
    return random_bits(&random) & clocked;
}

static void check_value(checker *self, int owner, uint32_t id, double value)
{
    const contract *plan = self->plan;
    uint32_t planned = planned_bits(plan, owner, id), seen = (uint32_t)(int64_t)value;
    uint32_t due = planned & bits_before(self->era, self->clock - plan->promised_staleness, 0);
    if (seen != value || (seen & ~planned))
        self->breaches |= BREACH_EXACTLY_ONCE;
    else if (owner == self->me && seen != (planned & bits_before(self->era, self->clock, self->slices_done)))
        self->breaches |= BREACH_OWN_WRITES;
    else if ((seen & due) != due)
        self->breaches |= BREACH_STALENESS;
    else if (owner != self->me && seen != due && ps_is_synchronous(&plan->config) && id < plan->tables->rows)
        self->breaches |= BREACH_ISOLATION;
}

static gradlab_table *locate(const checker *self, uint32_t id, uint32_t *row)
{
    const ps_table *table = ps_model_table_of(self->plan->tables, id);
    *row = id - table->first_id;
    return gradlab_open(self->worker, table->spec.name);
}

static void check_row(checker *self, uint32_t id)
{
    for (int owner = 0; owner < self->plan->config.workers; owner++) {
        uint32_t row;
        if (id < self->plan->tables->rows) {
            gradlab_table *table = locate(self, id, &row);
            check_value(self, owner, id, gradlab_get(table, row, owner));
        } else if (owner == self->me || self->era == ERAS || random_below(&self->random, 4) == 0) {
            g_autofree char *key = g_strdup_printf("worker %d", owner);
            const double *value = gradlab_read(self->worker, key).value;
            check_value(self, owner, id, value ? *value : 0);
        }
    }
}

static void increment(checker *self, uint32_t id, double bit)
{
    if (id == self->plan->tables->rows) {
        g_autofree char *key = g_strdup_printf("worker %d", self->me);
        gradlab_update(self->worker, key, &bit, sizeof bit, add_doubles);
        return;
    }
    uint32_t row;
    gradlab_table *table = locate(self, id, &row);
    if (table->table->spec.kind == GRADLAB_FLOATS && random_below(&self->random, 2))
        ((float *)gradlab_edit_row(table, row))[self->me] += (float)bit;
    else
        gradlab_inc(table, row, self->me, bit);
}

static void read_some(checker *self)
{
    if (random_below(&self->random, 4) == 0) {
        gradlab_table *table = gradlab_open(self->worker, table_names[random_below(&self->random, 3)]);
        gradlab_get_rows(table, NULL, table->table->spec.rows);
    }
    for (uint64_t reads = random_below(&self->random, 3); reads; reads--)
        check_row(self, random_below(&self->random, self->plan->tables->rows + 1));
}

static void work(checker *self)
{
    uint32_t rows = self->plan->tables->rows;
    for (; self->era < ERAS; self->era++, self->clock = 0) {
        for (; self->clock < clocks_of(self->plan, self->me, self->era);
             self->clock++, self->slices_done = 0) {
            while (self->slices_done < SLICES) {
                read_some(self);
                uint32_t bit = bits_before(self->era, self->clock, self->slices_done++) + 1;
                for (uint32_t id = 0; id <= rows; id++)
                    if (planned_bits(self->plan, self->me, id) & bit)
                        increment(self, id, bit);
                gradlab_compute(self->worker, 2e6 * random_uniform(&self->random));
                read_some(self);
            }
            gradlab_clock(self->worker);
        }
        /* Some leave without the last barrier, and so without looking at the total. */
        if (self->era == ERAS - 1 && self->me % 3 == 2)
            return;
        gradlab_barrier(self->worker);
    }
    for (uint32_t id = 0; id <= rows; id++)
        check_row(self, id);
}

static void run_rank(net *self, void *context)
{
    const contract *plan = context;
    g_autoptr(ps_machine) machine = ps_machine_new(&plan->config, self);
    if (machine->client) {
        g_autoptr(gradlab_worker) worker = ps_worker_new(machine);
        checker own = {plan, worker, random_open(plan->config.seed, "choices", self->rank, 0), self->rank};
        work(&own);
        ps_worker_finish(worker);
        net_observe(self, &own.breaches, sizeof own.breaches);
    }
    ps_machine_serve(machine);
}

static bool observe(void *context, G_GNUC_UNUSED int rank, const void *data, G_GNUC_UNUSED size_t size_bytes)
{
    contract *self = context;
    self->breaches |= *(const unsigned *)data;
    self->finished_workers++;
    return true;
}

net_task contract_task(contract *self)
{
    return (net_task){
        .ranks = ps_ranks(&self->config), .context = self, .body = run_rank, .observer = observe};
}
