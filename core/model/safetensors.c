#include "model/safetensors.h"

#include "support/json.h"

#include <errno.h>
#include <float.h>
#include <stdio.h>
#include <string.h>

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

#define METADATA "__metadata__"

/* The reference library's limit, and the boundary on which it starts the cells. */
enum { MOST_HEADER_BYTES = 100000000, ALIGNMENT_BYTES = 8 };
enum { BLOCK_BYTES = 16 << 10 };

typedef enum { F64, F32, F16, BF16, TYPES } number_type;

static const struct {
    const char *name;
    size_t bytes;
} types[] = {[F64] = {"F64", 8}, [F32] = {"F32", 4}, [F16] = {"F16", 2}, [BF16] = {"BF16", 2}};

static json_t *shape_of(const gradlab_tensor *tensor)
{
    json_t *shape = json_array();
    for (int axis = 0; axis < tensor->axes; axis++)
        json_array_append_new(shape, json_integer((json_int_t)tensor->shape[axis]));
    return shape;
}

void safetensors_write(const tensor_list *tensors, const void *cells, const json_t *metadata, GString *out)
{
    g_autoptr(json_t) header = json_object();
    if (json_object_size(metadata))
        json_object_set_new(header, METADATA, json_deep_copy(metadata));
    number_type type = tensors->model.kind == GRADLAB_DOUBLES ? F64 : F32;
    for (const tensor_place *place = tensors->places; place < tensors->places + tensors->count; place++) {
        size_t start = place->first_cell * types[type].bytes,
               end = start + place->tensor.count * types[type].bytes;
        json_object_set_new(header, place->tensor.name,
                            json_pack("{s:s,s:o,s:[II]}", "dtype", types[type].name, "shape",
                                      shape_of(&place->tensor), "data_offsets", (json_int_t)start,
                                      (json_int_t)end));
    }
    g_autofree char *text = json_dumps(header, JSON_COMPACT);
    uint64_t header_bytes = (strlen(text) + ALIGNMENT_BYTES - 1) / ALIGNMENT_BYTES * ALIGNMENT_BYTES;
    g_string_append_len(out, (char *)&header_bytes, sizeof header_bytes);
    g_string_append_printf(out, "%-*s", (int)header_bytes, text);
    g_string_append_len(out, cells, (gssize)tensor_list_bytes(tensors));
}

/* A tensor of the model, and where the file has it. */
typedef struct {
    gradlab_tensor tensor;
    number_type type;
    json_int_t start, end;
} stored_tensor;

static bool fail_short(FILE *file, const char *path, const char *inside, GError **error)
{
    return ferror(file) ? fail_input(error, "cannot read %s: %s", path, g_strerror(errno))
                        : fail_input(error, "%s is truncated: it ends inside %s", path, inside);
}

static bool read_header(FILE *file, const char *path, json_t **header, GError **error)
{
    uint64_t size_bytes = 0;
    bool sized = fread(&size_bytes, sizeof size_bytes, 1, file);
    if (ferror(file))
        return fail_short(file, path, "its header", error);
    if (memcmp(&size_bytes, "PK\3\4", 4) == 0 && size_bytes > MOST_HEADER_BYTES)
        return fail_input(error, "%s is a zip archive, as torch.save writes; use safetensors.torch.save_file",
                          path);
    if (!sized || !size_bytes || size_bytes > MOST_HEADER_BYTES)
        return fail_input(
            error, "%s is not a safetensors file, which is what --output writes for this workload", path);
    g_autofree char *text = g_malloc(size_bytes);
    if (!fread(text, size_bytes, 1, file))
        return fail_short(file, path, "its header", error);
    json_error_t problem;
    *header = json_loadb(text, size_bytes, JSON_REJECT_DUPLICATES, &problem);
    g_autofree char *cause = *header ? g_strdup("it is not an object") : g_utf8_make_valid(problem.text, -1);
    return json_is_object(*header) ||
           fail_input(error, "%s: the safetensors header is damaged: %s", path, cause);
}

static bool locate(json_t *header, const char *path, stored_tensor *stored, GError **error)
{
    const char *name = stored->tensor.name, *type;
    json_t *entry = json_object_get(header, name), *shape;
    if (!entry)
        return fail_input(error, "%s has no tensor '%s', which this model needs", path, name);
    if (json_unpack(entry, "{s:s,s:o,s:[II!]}", "dtype", &type, "shape", &shape, "data_offsets",
                    &stored->start, &stored->end))
        return fail_input(error, "%s: tensor '%s' lacks its dtype, shape or data_offsets", path, name);
    g_autoptr(json_t) needed = shape_of(&stored->tensor);
    if (!json_equal(shape, needed)) {
        g_autofree char *found = json_dumps(shape, JSON_ENCODE_ANY), *wanted = json_dumps(needed, 0);
        return fail_input(error, "%s: tensor '%s' has the shape %.80s, but this model's is %s", path, name,
                          found, wanted);
    }
    for (stored->type = 0; !g_str_equal(types[stored->type].name, type);)
        if (++stored->type == TYPES)
            return fail_input(error, "%s: tensor '%s' is of type %.20s; save it as F32, F64, F16 or BF16",
                              path, name, type);
    size_t size_bytes = stored->tensor.count * types[stored->type].bytes;
    return (stored->start >= 0 && stored->end >= stored->start &&
            (size_t)(stored->end - stored->start) == size_bytes) ||
           fail_input(error, "%s: the data_offsets of tensor '%s' do not span its %zu bytes", path, name,
                      size_bytes);
}

/* Leaving a tensor unread would start from another model than the file's, such as its first layers only. */
static bool check_no_others(json_t *header, const char *path, const tensor_list *tensors, GError **error)
{
    json_object_del(header, METADATA);
    for (int i = 0; i < tensors->count; i++)
        json_object_del(header, tensors->places[i].tensor.name);
    return !json_object_size(header) || fail_input(error, "%s has the tensor '%.80s', which this model lacks",
                                                   path, json_object_iter_key(json_object_iter(header)));
}

static bool check_metadata(const json_t *header, const char *path, const json_t *metadata, GError **error)
{
    const char *key;
    json_t *wanted;
    json_object_foreach ((json_t *)metadata, key, wanted) {
        const json_t *found = json_object_get(json_object_get(header, METADATA), key);
        if (json_is_string(found) && !json_equal(found, wanted))
            return fail_input(
                error, "%s is a model of other data: its metadata has %s = %.100s, but this run has %.100s",
                path, key, json_string_value(found), json_string_value(wanted));
    }
    return true;
}

static double half_value(uint16_t bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31 ? INFINITY
                  : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                 : ldexp(fraction, -24);
    return bits >> 15 ? -size : size;
}

typedef union {
    double doubles[BLOCK_BYTES / sizeof(double)];
    float floats[BLOCK_BYTES / sizeof(float)];
    uint16_t halves[BLOCK_BYTES / sizeof(uint16_t)];
} block;

static double value_in(const block *numbers, number_type type, size_t index)
{
    if (type == F64 || type == F32)
        return type == F64 ? numbers->doubles[index] : numbers->floats[index];
    if (type == F16)
        return half_value(numbers->halves[index]);
    union {
        uint32_t bits;
        float value;
    } widened = {(uint32_t)numbers->halves[index] << 16};
    return widened.value;
}

static bool read_cells(FILE *file, const char *path, const stored_tensor *stored, GError **error)
{
    const gradlab_tensor *tensor = &stored->tensor;
    size_t width = types[stored->type].bytes;
    double most = tensor->kind == GRADLAB_DOUBLES ? DBL_MAX : FLT_MAX;
    block numbers;
    for (size_t cell = 0; cell < tensor->count;) {
        size_t count = MIN(tensor->count - cell, sizeof numbers / width);
        if (fread(&numbers, width, count, file) < count) {
            g_autofree char *inside = g_strdup_printf("tensor '%s'", tensor->name);
            return fail_short(file, path, inside, error);
        }
        for (size_t i = 0; i < count; i++) {
            double value = value_in(&numbers, stored->type, i);
            if (!(fabs(value) <= most))
                return fail_input(
                    error, "%s: tensor '%s' holds a number that is not finite in this model's precision",
                    path, tensor->name);
            gradlab_put(tensor, cell++, value);
        }
    }
    return true;
}

static int compare_starts(const void *left, const void *right)
{
    json_int_t a = ((const stored_tensor *)left)->start, b = ((const stored_tensor *)right)->start;
    return (a > b) - (a < b);
}

bool safetensors_read_matching(const char *path, const tensor_list *tensors, const json_t *metadata,
                               void *cells, GError **error)
{
    g_autoptr(FILE) file = fopen(path, "rbe");
    if (!file)
        return fail_input(error, "cannot open %s: %s", path, g_strerror(errno));
    g_autoptr(json_t) header = NULL;
    if (!read_header(file, path, &header, error))
        return false;
    g_autofree stored_tensor *stored = g_new(stored_tensor, tensors->count + 1);
    for (int i = 0; i < tensors->count; i++) {
        stored[i].tensor = tensor_list_view(tensors, i, cells);
        if (!locate(header, path, &stored[i], error))
            return false;
    }
    if (!check_metadata(header, path, metadata, error) || !check_no_others(header, path, tensors, error))
        return false;
    qsort(stored, tensors->count, sizeof *stored, compare_starts);
    for (int i = 0; i < tensors->count; i++) {
        if (stored[i].start != (i ? stored[i - 1].end : 0))
            return fail_input(error, "%s: tensor '%s' overlaps the one before it or leaves a gap", path,
                              stored[i].tensor.name);
        if (!read_cells(file, path, &stored[i], error))
            return false;
    }
    return fgetc(file) == EOF || fail_input(error, "%s goes on after its last tensor", path);
}

bool safetensors_read(const char *path, const tensor_list *tensors, void *cells, GError **error)
{
    return safetensors_read_matching(path, tensors, NULL, cells, error);
}
