#include "data/idx.h"

#include "data/generator.h"
#include "data/reading.h"
#include "support/memory.h"

#include <string.h>

enum { IDX_SIGNED_BYTES = 0x09, IDX_SHORTS = 0x0b, IDX_INTS, IDX_FLOATS, IDX_DOUBLES };
enum { MOST_COLOURS = 4, FIRST_ROOM_BYTES = 1 << 20, UNCHECKED_BYTES = 64 << 20 };

typedef struct {
    int type, axes;
    uint32_t shape[IDX_MOST_AXES];
} header;

bool idx_begins(const char *bytes, size_t size_bytes)
{
    return size_bytes >= 4 && !bytes[0] && !bytes[1] && bytes[2] >= IDX_BYTES && bytes[2] <= IDX_DOUBLES;
}

static bool read_header(input *file, const char *expected, header *found, GError **error)
{
    uint8_t magic[4];
    if (!idx_begins((char *)magic, input_bytes(file, magic, sizeof magic)))
        return fail_input(error, "%s is not an IDX file of %s", input_name(file), expected);
    *found = (header){magic[2], magic[3]};
    if (found->axes < 1 || found->axes > IDX_MOST_AXES)
        return fail_input(error, "%s: the header declares %d axes, but labels have 1, and images 3 or 4",
                          input_name(file), found->axes);
    size_t size_bytes = found->axes * sizeof *found->shape;
    if (input_bytes(file, found->shape, size_bytes) < size_bytes)
        return fail_input(error, "%s is truncated: it ends inside its header", input_name(file));
    for (int axis = 0; axis < found->axes; axis++)
        found->shape[axis] = GUINT32_FROM_BE(found->shape[axis]);
    return true;
}

static bool check_shape(const input *file, const header *found, GError **error)
{
    g_autoptr(GString) shape = g_string_new(NULL);
    double image_bytes = 1, count = found->shape[0];
    for (int axis = 1; axis < found->axes; axis++) {
        g_string_append_printf(shape, "%s%u", axis > 1 ? " x " : "", found->shape[axis]);
        image_bytes *= found->shape[axis];
    }
    g_autofree char *declared = g_strdup_printf("%s: the header declares %u image%s of %s", input_name(file),
                                                found->shape[0], plural(found->shape[0]), shape->str);
    if (count * image_bytes == 0)
        return fail_input(error, "%s, and no size may be 0", declared);
    if (image_bytes > IDX_MOST_IMAGE_BYTES)
        return fail_input(error, "%s, above the limit of %d MiB for one image", declared,
                          IDX_MOST_IMAGE_BYTES >> 20);
    if (count > MOST_ITEMS)
        return fail_input(error, "%s, above the limit of %d images", declared, MOST_ITEMS);
    double needed_bytes = count * (image_bytes + sizeof(double));
    if (needed_bytes <= UNCHECKED_BYTES)
        return true;
    memory_limits limits = memory_limits_read();
    if (memory_check(&limits, needed_bytes, "them", error))
        return true;
    g_prefix_error(error, "%s; ", declared);
    return false;
}

bool idx_open_images(input *file, idx_images *images, GError **error)
{
    header found;
    if (!read_header(file, "images", &found, error))
        return false;
    if (found.axes == 1)
        return fail_input(error, "%s holds labels, not images; name the file of images instead",
                          input_name(file));
    if (found.axes == 2)
        return fail_input(error,
                          "%s has 2 axes, but images have 3 (count, height and width), or 4 with channels",
                          input_name(file));
    if (found.type != IDX_BYTES)
        return fail_input(error,
                          "%s holds numbers of IDX type 0x%02X, but pixels must be unsigned bytes, type 0x08",
                          input_name(file), found.type);
    const uint32_t *shape = found.shape;
    if (found.axes == 3)
        *images = (idx_images){shape[0], 1, shape[1], shape[2]};
    else if (shape[3] <= MOST_COLOURS && shape[3] < shape[1])
        *images = (idx_images){shape[0], shape[3], shape[1], shape[2], .channels_last = true};
    else
        *images = (idx_images){shape[0], shape[1], shape[2], shape[3]};
    return check_shape(file, &found, error);
}

/* Reading on to the end also makes a compressed file prove its checksum. */
static bool read_items(input *file, const char *item, size_t count, size_t item_bytes, uint8_t **into,
                       size_t kept_bytes, GError **error)
{
    size_t size_bytes = count * item_bytes, got = 0, room = 0;
    do {
        room = MIN(size_bytes, MAX(4 * room, FIRST_ROOM_BYTES));
        *into = g_realloc(*into, kept_bytes + room);
        got += input_bytes(file, *into + kept_bytes + got, room - got);
    } while (got == room && room < size_bytes);
    bool goes_on = input_bytes(file, &(char){0}, 1);
    if (!input_check(file, error))
        return false;
    if (got < size_bytes)
        return fail_input(error, "%s is truncated: its header declares %zu %s%s, but it ends after %zu",
                          input_name(file), count, item, plural(count), got / item_bytes);
    return !goes_on || fail_input(error, "%s goes on after the %zu %s%s that its header declares",
                                  input_name(file), count, item, plural(count));
}

bool idx_read_pixels(input *file, const idx_images *images, uint8_t **pixels, size_t kept_bytes,
                     GError **error)
{
    size_t channels = images->channels, area = images->height * images->width, image_bytes = channels * area;
    if (!read_items(file, "image", images->count, image_bytes, pixels, kept_bytes, error))
        return false;
    if (!images->channels_last)
        return true;
    g_autofree uint8_t *interleaved = g_malloc(image_bytes);
    for (size_t i = 0; i < images->count; i++) {
        uint8_t *image = *pixels + kept_bytes + i * image_bytes;
        memcpy(interleaved, image, image_bytes);
        for (size_t channel = 0; channel < channels; channel++)
            for (size_t place = 0; place < area; place++)
                image[channel * area + place] = interleaved[place * channels + channel];
    }
    return true;
}

static bool check_labels(const input *file, const header *found, size_t count, const char *images_name,
                         GError **error)
{
    if (found->axes != 1)
        return fail_input(error, "%s has %d axes%s, but labels have 1", input_name(file), found->axes,
                          found->axes > 2 ? ", as images do" : "");
    if (found->type > IDX_INTS || found->type == IDX_SIGNED_BYTES + 1)
        return fail_input(error, "%s holds numbers of IDX type 0x%02X, but labels must be integers",
                          input_name(file), found->type);
    return found->shape[0] == count ||
           fail_input(error, "%s has %u label%s, but %s has %zu image%s", input_name(file), found->shape[0],
                      plural(found->shape[0]), images_name, count, plural(count));
}

double *idx_read_labels(input *file, size_t count, const char *images_name, GError **error)
{
    header found;
    if (!read_header(file, "labels", &found, error) || !check_labels(file, &found, count, images_name, error))
        return NULL;
    size_t width = found.type == IDX_INTS ? 4 : found.type == IDX_SHORTS ? 2 : 1;
    g_autofree uint8_t *bytes = NULL;
    if (!read_items(file, "label", count, width, &bytes, 0, error))
        return NULL;
    double *values = g_new(double, count);
    for (size_t i = 0; i < count; i++) {
        const uint8_t *digits = bytes + i * width;
        values[i] = found.type == IDX_BYTES ? digits[0] : (int8_t)digits[0];
        for (size_t digit = 1; digit < width; digit++)
            values[i] = 256 * values[i] + digits[digit];
    }
    return values;
}

char *idx_find_labels(const char *images_source, GError **error)
{
    if (g_str_has_prefix(images_source, GENERATED_PREFIX))
        return g_strconcat(images_source, ",labels=1", NULL);
    static const char *const renamed[][2] = {{"image", "label"}, {"Image", "Label"}, {"IMAGE", "LABEL"},
                                             {"idx3", "idx1"},   {"idx4", "idx1"},   {"IDX3", "IDX1"}};
    const char *slash = strrchr(images_source, '/'), *name = slash ? slash + 1 : images_source;
    g_autoptr(GString) path = g_string_new(name);
    for (size_t i = 0; i < G_N_ELEMENTS(renamed); i++)
        g_string_replace(path, renamed[i][0], renamed[i][1], 0);
    g_string_prepend_len(path, images_source, name - images_source);
    if (g_str_equal(path->str, images_source)) {
        fail_input(error, "%s holds images, but its name does not say where their labels are", images_source);
        return NULL;
    }
    /* People often unpack only one of the two. */
    g_autofree char *other = g_str_has_suffix(path->str, ".gz")
                                 ? g_strndup(path->str, path->len - strlen(".gz"))
                                 : g_strconcat(path->str, ".gz", NULL);
    if (g_file_test(path->str, G_FILE_TEST_EXISTS))
        return g_strdup(path->str);
    if (g_file_test(other, G_FILE_TEST_EXISTS))
        return g_steal_pointer(&other);
    fail_input(error, "%s holds images, but their labels are not in %s", images_source, path->str);
    return NULL;
}

void idx_write_header(GString *out, int axes, const uint32_t *shape)
{
    const char magic[] = {0, 0, IDX_BYTES, (char)axes};
    g_string_append_len(out, magic, sizeof magic);
    for (int axis = 0; axis < axes; axis++)
        g_string_append_len(out, (char *)&(uint32_t){GUINT32_TO_BE(shape[axis])}, sizeof *shape);
}
