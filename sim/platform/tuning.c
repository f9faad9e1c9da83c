#include "platform/tuning.h"

#include "collectives/algorithm.h"
#include "lab/store/row.h"
#include "plugins/registry.h"

#include <math.h>

const tuned_op *tuning_of(const tuning *self, const collective_op *op)
{
    for (int i = 0; self && i < self->count; i++)
        if (self->ops[i].op == op)
            return &self->ops[i];
    return NULL;
}

const tuned_range *tuning_range(const tuned_op *self, double size_bytes)
{
    int place = self->count - 1;
    while (place > 0 && self->ranges[place].from_bytes > size_bytes)
        place--;
    return &self->ranges[place];
}

static bool exceeds_every_table(const tuning *self, int machines)
{
    for (int i = 0; i < self->count; i++)
        if (machines <= self->ops[i].most_machines)
            return false;
    return self->count > 0;
}

/* The checks look upwards only. A sum is unknown if either term is. */
static double expected_error(const tuned_op *known, int machines, double size_bytes)
{
    bool more = machines > known->most_machines, larger = size_bytes > known->most_bytes;
    if (machines < known->least_machines || size_bytes < known->least_bytes || !(more || larger))
        return NAN;
    double doublings = fmax(log2((double)machines / known->most_machines), 1);
    return (more ? doublings * known->error_per_doubling : 0) + (larger ? known->error_beyond_sizes : 0);
}

void tuning_mark_row(const platform_settings *platform, const collective_op *op, int machines,
                     double size_bytes, plan_standing standing, json_t *row)
{
    const tuned_op *known = tuning_of(platform->tuning, op);
    const struct {
        const char *word;
        bool holds;
    } reasons[] = {
        {"machines", known ? machines < known->least_machines || machines > known->most_machines
                           : exceeds_every_table(platform->tuning, machines)},
        {"size", known && (size_bytes < known->least_bytes || size_bytes > known->most_bytes)},
        {"operation", !known},
        {"algorithm", known && standing == PLAN_OTHER_ALGORITHM},
        {"pieces", known && standing == PLAN_OTHER_PIECES},
        {"layout", platform->layout_changed},
        {"network", platform->network_changed},
    };
    g_autoptr(GString) beyond = g_string_new(NULL);
    for (size_t i = 0; machines > 1 && i < G_N_ELEMENTS(reasons); i++)
        if (reasons[i].holds)
            g_string_append_printf(beyond, "%s%s", beyond->len ? "+" : "", reasons[i].word);
    /* The checks tried only the library's own choice, on the platform as it was measured. */
    bool checked = known && beyond->len && standing == PLAN_OF_LIBRARY && !platform->layout_changed &&
                   !platform->network_changed;
    row_set_text(row, "extrapolated", beyond->len ? beyond->str : NULL);
    row_set_number(row, "expected_error", checked ? expected_error(known, machines, size_bytes) : NAN);
}

static bool read_range(tuned_range *self, const collective_op *op, json_t *from, GError **error)
{
    json_t *rivals;
    json_error_t why;
    if (json_unpack_ex(from, &why, JSON_STRICT, "{sF so}", "from_bytes", &self->from_bytes, "fastest_of",
                       &rivals))
        return fail_input(error, "%s", why.text);
    if (json_array_size(rivals) < 1 || json_array_size(rivals) > TUNING_MOST_RIVALS)
        return fail_input(error, "\"fastest_of\" must list 1 to %d algorithms", TUNING_MOST_RIVALS);
    self->count = (int)json_array_size(rivals);
    for (int i = 0; i < self->count; i++) {
        tuned_algorithm *rival = &self->rivals[i];
        const char *name;
        if (json_unpack_ex(json_array_get(rivals, i), &why, JSON_STRICT, "{ss s?F}", "algorithm", &name,
                           "piece_bytes", &rival->piece_bytes))
            return fail_input(error, "%s", why.text);
        if (!(rival->algorithm = family_find(registry_family(op->algorithms), name, error)))
            return false;
        if (rival->piece_bytes != 0 && (rival->piece_bytes < 1 || !rival->algorithm->fill_rounds))
            return fail_input(error, "piece_bytes is for a pipeline, and must be at least 1");
    }
    return true;
}

static bool read_sizes(tuned_op *self, const json_t *sizes, GError **error)
{
    if (sizes && (!json_is_array(sizes) || json_array_size(sizes) > TUNING_MOST_SIZES))
        return fail_input(error, "\"sizes_bytes\" must be a list of at most %d sizes", TUNING_MOST_SIZES);
    self->size_count = (int)json_array_size(sizes);
    for (int i = 0; i < self->size_count; i++) {
        self->sizes_bytes[i] = json_number_value(json_array_get(sizes, i));
        if (self->sizes_bytes[i] <= (i ? self->sizes_bytes[i - 1] : 0) ||
            self->sizes_bytes[i] > fmin(self->most_bytes, 0x1p62))
            return fail_input(
                error,
                "size %d of \"sizes_bytes\": the sizes must be above 0, rise, and end within measured_bytes",
                i + 1);
    }
    return true;
}

static bool read_op(tuned_op *self, json_t *from, GError **error)
{
    json_t *ranges, *sizes = NULL;
    json_error_t why;
    self->error_beyond_sizes = self->error_per_doubling = NAN;
    if (json_unpack_ex(from, &why, JSON_STRICT, "{s[FF] s[ii] s?F s?F s?o so}", "measured_bytes",
                       &self->least_bytes, &self->most_bytes, "measured_machines", &self->least_machines,
                       &self->most_machines, "error_beyond_sizes", &self->error_beyond_sizes,
                       "error_per_doubling", &self->error_per_doubling, "sizes_bytes", &sizes, "ranges",
                       &ranges))
        return fail_input(error, "%s", why.text);
    if (self->least_bytes > self->most_bytes || self->least_machines < 1 ||
        self->least_machines > self->most_machines)
        return fail_input(error, "measured_bytes and measured_machines each give the least, then the most");
    if (self->error_beyond_sizes < 0 || self->error_per_doubling < 0)
        return fail_input(error, "an error must be at least 0");
    if (json_array_size(ranges) < 1 || json_array_size(ranges) > TUNING_MOST_RANGES)
        return fail_input(error, "\"ranges\" must be a list of 1 to %d ranges of sizes", TUNING_MOST_RANGES);
    self->count = (int)json_array_size(ranges);
    for (int i = 0; i < self->count; i++) {
        tuned_range *range = &self->ranges[i];
        if (!read_range(range, self->op, json_array_get(ranges, i), error)) {
            g_prefix_error(error, "range %d: ", i + 1);
            return false;
        }
        if (i ? range->from_bytes <= range[-1].from_bytes : range->from_bytes != 0)
            return fail_input(error, "range %d: from_bytes must start at 0 and rise", i + 1);
    }
    return read_sizes(self, sizes, error);
}

bool tuning_from_json(tuning *self, json_t *collectives, GError **error)
{
    if (!json_is_object(collectives))
        return fail_input(error, "\"collectives\" must be an object with a key for each operation");
    const char *name;
    json_t *value;
    self->count = 0;
    json_object_foreach (collectives, name, value) {
        const collective_op *op = family_find(&collective_ops, name, error);
        if (!op)
            return false;
        if (tuning_of(self, op))
            return fail_input(error, "\"collectives\" has %s twice", op->about.name);
        tuned_op *made = &self->ops[self->count++];
        *made = (tuned_op){op};
        if (!read_op(made, value, error)) {
            g_prefix_error(error, "%s in \"collectives\": ", name);
            return false;
        }
    }
    return true;
}

static json_t *range_to_json(const tuned_range *self)
{
    json_t *rivals = json_array();
    for (const tuned_algorithm *each = self->rivals; each < self->rivals + self->count; each++)
        json_array_append_new(
            rivals, json_pack("{ss so*}", "algorithm", each->algorithm->about.name, "piece_bytes",
                              each->piece_bytes > 0 ? json_integer((json_int_t)each->piece_bytes) : NULL));
    return json_pack("{sI so}", "from_bytes", (json_int_t)self->from_bytes, "fastest_of", rivals);
}

json_t *tuning_to_json(const tuning *self)
{
    json_t *collectives = json_object();
    for (const tuned_op *each = self->ops; each < self->ops + self->count; each++) {
        json_t *ranges = json_array(), *sizes = json_array();
        for (int i = 0; i < each->size_count; i++)
            json_array_append_new(sizes, json_integer((json_int_t)each->sizes_bytes[i]));
        for (int i = 0; i < each->count; i++)
            json_array_append_new(ranges, range_to_json(&each->ranges[i]));
        /* json_real gives NULL for NAN, which leaves the key out. */
        json_object_set_new(collectives, each->op->about.name,
                            json_pack("{s[II] s[ii] so* so* so so}", "measured_bytes",
                                      (json_int_t)each->least_bytes, (json_int_t)each->most_bytes,
                                      "measured_machines", each->least_machines, each->most_machines,
                                      "error_beyond_sizes", json_real(each->error_beyond_sizes),
                                      "error_per_doubling", json_real(each->error_per_doubling),
                                      "sizes_bytes", sizes, "ranges", ranges));
    }
    return collectives;
}
