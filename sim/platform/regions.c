#include "platform/regions.h"

#include "options/units.h"
#include "platform/region_columns.h"
#include "support/family.h"

#include <math.h>

/* The same bounds as on the options keep every product and quotient of a simulation finite. */
#define MOST_DELAY_S 1e6
#define LEAST_BANDWIDTH_BPS 1e-3
#define MOST_BANDWIDTH_BPS 1e21

typedef struct {
    region_link link;
    size_t line; /* 0 where the table has no such row */
} entry;

typedef struct {
    csv_table *table;
    region_columns columns;
    GPtrArray *names;    /* in order of first mention; ends with NULL */
    GHashTable *numbers; /* from a folded name to its place, counted from 1 */
    entry *entries;      /* REGIONS_MOST to a row */
} reading;

static void reading_clear(reading *self)
{
    g_clear_pointer(&self->table, csv_table_free);
    g_ptr_array_unref(self->names);
    g_hash_table_unref(self->numbers);
    g_free(self->entries);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(reading, reading_clear)

#define fail_in_row(self, row, error, ...)                                                                   \
    fail_at(error, (self)->table->layout.source, (self)->table->lines[row], __VA_ARGS__)

static int number_of(const reading *self, const char *name)
{
    g_autofree char *folded = csv_fold(name);
    return GPOINTER_TO_INT(g_hash_table_lookup(self->numbers, folded)) - 1;
}

static bool read_region(reading *self, size_t row, int column, int *number, GError **error)
{
    const char *name = csv_cell(self->table, row, column);
    if (!*name)
        return fail_in_row(self, row, error, "the region in column '%s' has no name",
                           self->table->layout.names[column]);
    if ((*number = number_of(self, name)) >= 0)
        return true;
    if (self->names->len == REGIONS_MOST)
        return fail_in_row(self, row, error, "a table may have at most %d regions", REGIONS_MOST);
    *number = (int)self->names->len;
    g_ptr_array_add(self->names, (char *)name);
    g_hash_table_insert(self->numbers, csv_fold(name), GINT_TO_POINTER(*number + 1));
    return true;
}

static bool read_measure(const reading *self, size_t row, const measure_column *column, unit kind,
                         double *value, GError **error)
{
    const char *cell = csv_cell(self->table, row, column->index);
    const char *name = self->table->layout.names[column->index];
    bool is_bare = csv_number(&self->table->layout, cell, value), is_delay = kind == UNIT_SECONDS;
    if (csv_is_missing(cell))
        return fail_in_row(self, row, error, "'%s' is missing", name);
    if (is_bare && !*column->unit)
        return fail_in_row(self, row, error, "%s has no clear unit; name the column as in %s", cell,
                           is_delay ? "delay_ms" : "bandwidth_gbps or 'bandwidth MB/s'");
    g_autofree char *text = is_bare ? g_strconcat("1", column->unit, NULL) : g_strdup(cell);
    g_autoptr(GError) why = NULL;
    double parsed;
    if (!units_parse(text, kind, &parsed, &why))
        return fail_in_row(self, row, error, "in '%s', %s", name, why->message);
    *value = is_bare ? units_tidy(*value * parsed) : parsed;
    bool in_range = is_delay ? *value >= 0 && *value <= MOST_DELAY_S
                             : *value >= LEAST_BANDWIDTH_BPS && *value <= MOST_BANDWIDTH_BPS;
    return in_range || fail_in_row(self, row, error, "'%s' cannot be %s", name, cell);
}

/* A row from a region to itself is passed over: inside one, the platform's own figures hold. */
static bool read_row(reading *self, size_t row, GError **error)
{
    const region_columns *columns = &self->columns;
    int from, to;
    if (!read_region(self, row, columns->from, &from, error) ||
        !read_region(self, row, columns->to, &to, error))
        return false;
    if (from == to)
        return true;
    entry found = {.line = self->table->lines[row]}, *known = &self->entries[from * REGIONS_MOST + to];
    if (!read_measure(self, row, &columns->delay, UNIT_SECONDS, &found.link.latency_s, error) ||
        !read_measure(self, row, &columns->bandwidth, UNIT_BYTES_PER_SECOND, &found.link.bandwidth_Bps,
                      error))
        return false;
    if (known->line && (known->link.latency_s != found.link.latency_s ||
                        known->link.bandwidth_Bps != found.link.bandwidth_Bps))
        return fail_in_row(self, row, error, "line %zu already gives other figures from %s to %s",
                           known->line, (char *)self->names->pdata[from], (char *)self->names->pdata[to]);
    *known = found;
    return true;
}

/* The share of a delay that one way takes, or NAN. */
static double one_way_share(const reading *self, region_delay given, GError **error)
{
    const csv_layout *layout = &self->table->layout;
    const char *name = layout->names[self->columns.delay.index];
    region_delay named = self->columns.kind;
    if (!given && !named)
        fail_input(error,
                   "%s: is '%s' one way or a round trip? Give --region-delay one-way, or --region-delay "
                   "round-trip if it is what ping reports",
                   layout->source, name);
    else if (given && named && given != named)
        fail_input(error, "%s: '%s' is %s, but --region-delay says otherwise", layout->source, name,
                   named == DELAY_ONE_WAY ? "one way" : "a round trip");
    else
        return (given ? given : named) == DELAY_ONE_WAY ? 1 : 0.5;
    return NAN;
}

/* Fills `places` with the numbers of the requested regions, and returns their count or 0. */
static int choose(const reading *self, const regions_request *request, int *places, GError **error)
{
    g_auto(GStrv) asked = request->chosen ? g_strsplit(request->chosen, "+", -1) : NULL;
    const char *const *known = (const char *const *)self->names->pdata;
    bool taken[REGIONS_MOST] = {0};
    int count = 0;
    for (const char *const *name = asked ? (const char *const *)asked : known; *name; name++) {
        int place = number_of(self, *name);
        if (place < 0)
            return fail_unknown(error, "region", *name, known);
        if (taken[place])
            return fail_input(error, "--use-regions names %s twice", *name);
        taken[place] = true;
        places[count++] = place;
    }
    if (count == 0)
        return fail_input(error, "--use-regions names no region");
    if (request->count > count)
        return fail_input(error, "%s: --sites is %d, but there are only %d regions",
                          self->table->layout.source, request->count, count);
    return request->count ? request->count : count;
}

static regions *gather(const reading *self, const int *places, int count, double share, GError **error)
{
    g_autoptr(regions) made = g_new(regions, 1);
    *made = (regions){count, g_new0(char *, count + 1), g_new0(region_link, (size_t)count * count), INFINITY};
    for (int i = 0; i < count; i++)
        made->names[i] = g_strdup(self->names->pdata[places[i]]);
    for (int from = 0; from < count; from++) {
        for (int to = 0; to < count; to++) {
            if (from == to)
                continue;
            entry found = self->entries[places[from] * REGIONS_MOST + places[to]];
            if (!found.line)
                found = self->entries[places[to] * REGIONS_MOST + places[from]];
            if (!found.line) {
                fail_input(error,
                           "%s: no row joins %s and %s; add one, or leave a region out with --use-regions",
                           self->table->layout.source, made->names[from], made->names[to]);
                return NULL;
            }
            found.link.latency_s *= share;
            made->links[from * count + to] = found.link;
            made->least_latency_s = fmin(made->least_latency_s, found.link.latency_s);
        }
    }
    return g_steal_pointer(&made);
}

regions *regions_read(const regions_request *request, GError **error)
{
    g_auto(reading) self = {csv_read(request->path, (csv_hints){.needs_columns = true}, error),
                            .names = g_ptr_array_new_null_terminated(1, NULL, true),
                            .numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                            .entries = g_new0(entry, (size_t)REGIONS_MOST * REGIONS_MOST)};
    if (!self.table || !region_columns_find(&self.table->layout, &self.columns, error))
        return NULL;
    for (size_t row = 0; row < self.table->rows; row++)
        if (!read_row(&self, row, error))
            return NULL;
    if (self.names->len < 2) {
        fail_input(error, "%s: the table has no row that joins two regions", self.table->layout.source);
        return NULL;
    }
    double share = one_way_share(&self, request->delay, error);
    int places[REGIONS_MOST] = {0}, count = isnan(share) ? 0 : choose(&self, request, places, error);
    return count ? gather(&self, places, count, share, error) : NULL;
}

void regions_free(regions *self)
{
    g_strfreev(self->names);
    g_free(self->links);
    g_free(self);
}
