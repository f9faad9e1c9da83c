#include "calibration/benchmark/reader.h"

#include <math.h>

static const double LARGEST_BYTES = 0x1p50, SHORTEST_S = 1e-12, LONGEST_S = 1e6;
enum { MOST_BENCHMARKS = 1000, MOST_NOTES = 24 };

bool benchmark_names_match(const char *left, const char *right)
{
    for (;; left++, right++) {
        while (*left && !g_ascii_isalnum(*left))
            left++;
        while (*right && !g_ascii_isalnum(*right))
            right++;
        if (!*left || g_ascii_tolower(*left) != g_ascii_tolower(*right))
            return !*left && !*right;
    }
}

bool benchmark_identify(benchmark *table, const char *name)
{
    static const struct {
        const char *name;
        int kind;
        const collective_op *op;
    } known[] = {
        {"ping-pong", BENCHMARK_PING_PONG},
        {"PingPongSpecificSource", BENCHMARK_PING_PONG},
        {"PingPongAnySource", BENCHMARK_PING_PONG},
        {"latency", BENCHMARK_PING_PONG},
        {"bandwidth", BENCHMARK_STREAM},
        {"allreduce", BENCHMARK_COLLECTIVE, &collective_allreduce},
        {"allgather", BENCHMARK_COLLECTIVE, &collective_allgather},
        {"alltoall", BENCHMARK_COLLECTIVE, &collective_alltoall},
        {"All-to-All Personalized Exchange", BENCHMARK_COLLECTIVE, &collective_alltoall},
        {"broadcast", BENCHMARK_COLLECTIVE, &collective_broadcast},
        {"Bcast", BENCHMARK_COLLECTIVE, &collective_broadcast},
        {"reduce", BENCHMARK_COLLECTIVE, &collective_reduce},
        {"reduce-scatter", BENCHMARK_COLLECTIVE, &collective_reduce_scatter},
        {"Reduce_scatter_block", BENCHMARK_COLLECTIVE, &collective_reduce_scatter},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        if (benchmark_names_match(known[i].name, name)) {
            table->kind = known[i].kind;
            table->op = known[i].op;
            return true;
        }
    }
    return false;
}

const char *benchmark_ask_op(benchmark_reader *self)
{
    self->hints->used_op = true;
    return self->hints->op;
}

int benchmark_ask_machines(benchmark_reader *self)
{
    self->hints->used_machines = true;
    return self->hints->machines;
}

bool benchmark_is_time(double time_s)
{
    return time_s >= SHORTEST_S && time_s <= LONGEST_S;
}

bool benchmark_add_timing(benchmark_reader *self, GArray *timings, timing row, size_t line, GError **error)
{
    const char *file = input_name(self->text);
    if (!(row.size_bytes >= 0 && row.size_bytes <= LARGEST_BYTES && row.size_bytes == floor(row.size_bytes)))
        return fail_at(error, file, line, "a size must be a whole number of bytes, up to 2^50");
    if (!benchmark_is_time(row.time_s))
        return fail_at(error, file, line,
                       "the result for %.0f bytes must be a number above zero, written like 1.02",
                       row.size_bytes);
    g_array_append_val(timings, row);
    return true;
}

static gboolean times_the_same(const void *first, const void *second)
{
    const benchmark *left = first, *right = second;
    return left->kind == right->kind && left->op == right->op && left->library == right->library &&
           left->machines == right->machines && left->ranks_per_node == right->ranks_per_node &&
           left->groups == right->groups;
}

static bool pool_table(benchmark_reader *self, const benchmark *table, GError **error)
{
    guint place = self->list->len;
    if (!g_ptr_array_find_with_equal_func(self->list, table, times_the_same, &place)) {
        if (self->list->len == MOST_BENCHMARKS)
            return input_fail(self->text, error, "a fit takes up to %d different benchmarks",
                              MOST_BENCHMARKS);
        benchmark *added = g_memdup2(table, sizeof *table);
        added->timings = g_array_new(FALSE, FALSE, sizeof(timing));
        g_ptr_array_add(self->list, added);
    }
    benchmark *known = self->list->pdata[place];
    g_array_append_vals(known->timings, table->timings->data, table->timings->len);
    self->found += table->timings->len;
    if (table->groups > 1)
        benchmark_note(self,
                       "%d groups of %d ranks ran the %s at once, so each had only its share of the network",
                       table->groups, table->machines, benchmark_name(table));
    return true;
}

bool benchmark_add_table(benchmark_reader *self, benchmark *table, GError **error)
{
    if (table->timings->len == 0)
        return true;
    table->groups = MAX(table->groups, 1);
    if (table->machines > COLLECTIVE_MOST_MACHINES)
        return fail_input(error, "%s: the %s ran on more than the %d ranks that can be simulated",
                          input_name(self->text), benchmark_name(table), COLLECTIVE_MOST_MACHINES);
    if (table->machines == 1)
        benchmark_leave_out(self, "the %s on one rank sends nothing, and is left out", benchmark_name(table));
    else if (!pool_table(self, table, error))
        return false;
    g_array_set_size(table->timings, 0);
    return true;
}

/* Takes the note, and returns whether it was new. */
static bool add_note(benchmark_reader *self, char *note)
{
    bool wanted = self->notes->len < MOST_NOTES &&
                  !g_ptr_array_find_with_equal_func(self->notes, note, g_str_equal, NULL);
    if (wanted)
        g_ptr_array_add(self->notes, note);
    else
        g_free(note);
    return wanted;
}

void benchmark_note(benchmark_reader *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_note(self, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

void benchmark_leave_out(benchmark_reader *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *note = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (add_note(self, note))
        g_ptr_array_add(self->left_out, note);
}

void benchmark_leave_out_test(benchmark_reader *self, const char *name)
{
    benchmark_leave_out(self, "the %s test is of no use for a fit, and is left out", name);
}

void benchmark_leave_out_row(benchmark_reader *self, size_t line)
{
    benchmark_leave_out(self, "the row on line %zu is incomplete or garbled, and is left out", line);
}
