/* The files that nccl-tests and rccl-tests write beside their logs: the JSON of nccl-tests, which is one
 * document for a run, and flat records in JSON or CSV, which rccl-tests writes and people make from a log. */
#include "calibration/benchmark/nccl.h"
#include "data/csv.h"
#include "lab/store/row.h"

#include <math.h>
#include <string.h>

/* A record is a JSON object with its keys in lower case, and its values as text. */
static const char *text_of(const json_t *record, const char *key)
{
    const char *text = json_string_value(json_object_get(record, key));
    return text ? text + strspn(text, " ") : "";
}

static double number_of(const json_t *record, const char *key)
{
    return nccl_number_of(text_of(record, key)).value;
}

static int count_of(const json_t *record, const char *key, int otherwise)
{
    double number = number_of(record, key);
    return number >= 0 ? (int)fmin(number, COLLECTIVE_MOST_MACHINES + 1) : otherwise;
}

/* Where a key comes twice the first is the out-of-place result, and the second is kept as "in place KEY". */
static void set_field(json_t *record, const char *key, const char *text)
{
    GString *name = g_string_new(NULL);
    for (const char *each = key; *each; each++)
        if (g_ascii_isalpha(*each))
            g_string_append_c(name, g_ascii_tolower(*each));
    if (json_object_get(record, name->str))
        g_string_prepend(name, "in place ");
    json_object_set_new(record, name->str, json_string(text));
    g_string_free(name, TRUE);
}

static void add_fields(json_t *record, json_t *object)
{
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        /* The shortest form of the number, so that digits which the file did not have count as unknown. */
        g_autofree char *number =
            json_is_number(value) ? g_strdup_printf("%.15g", json_number_value(value)) : NULL;
        if (number || json_is_string(value) || json_is_null(value))
            set_field(record, g_str_equal(key, "nwrong") ? "wrong" : key,
                      number                ? number
                      : json_is_null(value) ? "N/A"
                                            : json_string_value(value));
    }
}

static bool add_record(benchmark_reader *reader, nccl_run *run, const json_t *record, size_t line,
                       GError **error)
{
    run->cpu_time = json_object_get(record, "cputime");
    nccl_row row = {line,
                    number_of(record, "size"),
                    number_of(record, "count") * nccl_type_bytes(text_of(record, "type")),
                    nccl_number_of(text_of(record, run->cpu_time ? "cputime" : "time")),
                    nccl_number_of(text_of(record, "algbw")),
                    nccl_number_of(text_of(record, "busbw"))};
    if (isnan(row.size_bytes) || isnan(row.time_us.value))
        return fail_at(error, input_name(reader->text), line,
                       "a result needs a 'size' in bytes and a 'time' in microseconds, as plain numbers");
    const char *point = strchr(text_of(record, "size"), '.');
    if (point && strlen(point) == strlen(".000"))
        return fail_at(error, input_name(reader->text), line,
                       "the point in the size '%.40s' may separate thousands; write the size as digits only",
                       text_of(record, "size"));
    g_array_append_val(run->rows, row);
    run->line = run->line ? run->line : line;
    if (json_object_get(record, "redop"))
        nccl_run_see_reduction(run, text_of(record, "redop"));
    if (*text_of(record, "root"))
        run->rooted = number_of(record, "root") >= 0 ? NCCL_YES : NCCL_NO;
    if (number_of(record, "wrong") >= 0 && json_object_get(record, "in place wrong"))
        run->checks_in_place = number_of(record, "in place wrong") >= 0 ? NCCL_YES : NCCL_NO;
    return true;
}

/* Records of rccl-tests name their test and count its processes. Their ranksPerNode is not what it says: it
 * counts the processes of all nodes. */
static bool add_flat_record(benchmark_reader *reader, nccl_run *run, const json_t *record, size_t line,
                            GError **error)
{
    const char *name = text_of(record, json_object_get(record, "collective") ? "collective" : "name");
    double gpus =
        (double)count_of(record, "ranks", count_of(record, "gpus", 0)) * count_of(record, "gpusperrank", 1);
    int ranks = (int)fmin(gpus, G_MAXINT);
    if ((!benchmark_names_match(name, run->name) || ranks != run->ranks) &&
        !nccl_run_finish(run, reader, error))
        return false;
    g_strlcpy(run->name, name, sizeof run->name);
    run->ranks = ranks;
    /* Built without MPI, it has one node. */
    if (json_object_get(record, "gpus") && !json_object_get(record, "ranks"))
        nccl_run_add_ranks(run, 0, ranks, 0, "the node");
    /* An in-place result follows the out-of-place one of its size, unless that was switched off. */
    const GArray *rows = run->rows;
    if (number_of(record, "inplace") == 1 && rows->len &&
        g_array_index(rows, nccl_row, rows->len - 1).size_bytes == number_of(record, "size"))
        return true;
    return add_record(reader, run, record, line, error);
}

/* A process with several GPUs is listed once. */
static void read_devices(nccl_run *run, json_t *config)
{
    g_autoptr(json_t) settings = json_object();
    add_fields(settings, config);
    int each = (int)fmin((double)count_of(settings, "nthreads", 1) * count_of(settings, "ngpus", 1),
                         COLLECTIVE_MOST_MACHINES);
    const json_t *devices = json_object_get(config, "devices");
    for (size_t i = 0; i < json_array_size(devices); i++) {
        g_autoptr(json_t) device = json_object();
        add_fields(device, json_array_get(devices, i));
        nccl_run_add_ranks(run, count_of(device, "rank", 0), each, count_of(device, "group", 0),
                           text_of(device, "hostname"));
    }
}

static bool read_document(benchmark_reader *reader, nccl_run *run, json_t *document, size_t line,
                          GError **error)
{
    const char *program = json_string_value(json_array_get(json_object_get(document, "args"), 0));
    nccl_run_set_program(run, program ? program : "");
    read_devices(run, json_object_get(document, "config"));
    const json_t *results = json_object_get(document, "results");
    for (size_t i = 0; i < json_array_size(results); i++) {
        json_t *result = json_array_get(results, i);
        g_autoptr(json_t) record = json_object();
        add_fields(record, result);
        add_fields(record, json_object_get(result, "out_of_place"));
        add_fields(record, json_object_get(result, "in_place"));
        if (!add_record(reader, run, record, line, error))
            return false;
    }
    return nccl_run_finish(run, reader, error);
}

static bool read_value(benchmark_reader *reader, nccl_run *run, json_t *value, size_t line, GError **error)
{
    if (json_object_get(value, "results"))
        return nccl_run_finish(run, reader, error) && read_document(reader, run, value, line, error);
    if (json_is_object(value)) {
        g_autoptr(json_t) record = json_object();
        add_fields(record, value);
        return add_flat_record(reader, run, record, line, error);
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!read_value(reader, run, json_array_get(value, i), line, error))
            return false;
    return true;
}

bool benchmark_read_nccl_json(benchmark_reader *self, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (const char *each; (each = input_line(self->text, NULL));)
        g_string_append_c(g_string_append(text, each), '\n');
    if (!input_check(self->text, error))
        return false;
    g_auto(nccl_run) run;
    nccl_run_init(&run);
    /* Several values may follow each other. */
    for (size_t at = 0, line = 1, end = 0; at < text->len; line += text->str[at++] == '\n') {
        if (at < end || g_ascii_isspace(text->str[at]))
            continue;
        json_error_t why;
        g_autoptr(json_t) value = json_loadb(text->str + at, text->len - at, JSON_DISABLE_EOF_CHECK, &why);
        if (!value)
            return fail_at(error, input_name(self->text), line + (size_t)MAX(why.line, 1) - 1,
                           "this JSON is broken or cut short: %s", why.text);
        if (!read_value(self, &run, value, line, error))
            return false;
        end = at + (size_t)why.position;
    }
    return nccl_run_finish(&run, self, error);
}

/* The rows have a cell for the nodes that the header lacks, which no reader of CSV can place. */
bool benchmark_read_rccl_csv(benchmark_reader *self, GError **error)
{
    enum { NODES_COLUMN = 2 };
    const char *header = input_line(self->text, NULL);
    if (!header)
        return input_check(self->text, error);
    const char separator[] = {strchr(header, ';') ? ';' : strchr(header, '\t') ? '\t' : ',', 0};
    g_auto(GStrv) names = g_strsplit(header, separator, -1);
    guint columns = g_strv_length(names);
    g_auto(nccl_run) run;
    nccl_run_init(&run);
    for (char *line; (line = input_line(self->text, NULL));) {
        g_auto(GStrv) cells = g_strsplit(g_strdelimit(line, "\"", ' '), separator, -1);
        guint count = g_strv_length(cells);
        if (!line[strspn(line, ",;\t ")])
            continue;
        if (count != columns && count != columns + 1)
            return input_fail(self->text, error, "the row has %u cells, but the header names %u", count,
                              columns);
        g_autoptr(json_t) record = json_object();
        for (guint i = 0; i < columns; i++)
            set_field(record, names[i], g_strstrip(cells[i < NODES_COLUMN ? i : i + count - columns]));
        if (!add_flat_record(self, &run, record, input_line_number(self->text), error))
            return false;
    }
    return nccl_run_finish(&run, self, error);
}

bool benchmark_read_nccl_csv(benchmark_reader *self, GError **error)
{
    g_autoptr(csv_reader) rows = csv_open(self->text, (csv_hints){HEADER_YES}, error);
    g_auto(nccl_run) run;
    nccl_run_init(&run);
    for (const char *const *cells; rows && csv_next(rows, &cells, error);) {
        if (!cells)
            return nccl_run_finish(&run, self, error);
        const csv_layout *layout = csv_reader_layout(rows);
        g_autoptr(json_t) record = json_object();
        for (size_t i = 0; i < layout->columns; i++) {
            char plain[CSV_LONGEST_NUMBER];
            double number;
            bool numeric = csv_number(layout, cells[i], &number) && csv_plain_number(layout, cells[i], plain);
            set_field(record, layout->names[i], numeric ? plain : cells[i]);
        }
        if (!add_flat_record(self, &run, record, input_line_number(self->text), error))
            break;
    }
    return false;
}
