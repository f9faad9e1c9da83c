#include "data/samples.h"
#include "support/paths.h"
#include "support/refusal.h"

#include <math.h>
#include <zlib.h>

#define SOURCES(...) ((const char *[]){__VA_ARGS__, NULL})
#define BYTES(literal) g_bytes_new_static(literal, sizeof(literal) - 1)

/* Three images of 1 x 2 pixels, and their labels. */
#define IMAGES_HEADER                                                                                        \
    "\0\0\x08\3"                                                                                             \
    "\0\0\0\3"                                                                                               \
    "\0\0\0\1"                                                                                               \
    "\0\0\0\2"
#define IMAGES IMAGES_HEADER "\0\x33\x66\x99\xcc\xff"
#define LABELS                                                                                               \
    "\0\0\x08\1"                                                                                             \
    "\0\0\0\3"                                                                                               \
    "\7\2\7"

/* With gzip if the name says so. The path lasts as long as the program. */
static const char *store(const char *name, GBytes *contents)
{
    g_autofree char *path = scratch_path(name);
    gzFile file = gzopen(path, g_str_has_suffix(name, ".gz") ? "wb" : "wbT");
    gzwrite(file, g_bytes_get_data(contents, NULL), g_bytes_get_size(contents));
    g_assert_cmpint(gzclose(file), ==, Z_OK);
    g_bytes_unref(contents);
    return g_intern_string(path);
}

static const char *store_text(const char *name, const char *text)
{
    return store(name, g_bytes_new(text, strlen(text)));
}

static sample_set *read_well(samples_request request)
{
    GError *error = NULL;
    sample_set *read = samples_read(&request, &error);
    g_assert_no_error(error);
    return read;
}

static void refuse(samples_request request, const char *cause)
{
    GError *error = NULL;
    g_assert_null(samples_read(&request, &error));
    assert_refused(error, cause);
}

/* Each sample as "target: features". */
static void assert_samples(const gradlab_samples *samples, const char *expected)
{
    g_autoptr(GString) found = g_string_new(NULL);
    g_autofree float *row = g_new(float, samples->features);
    for (uint32_t sample = 0; sample < samples->count; sample++) {
        gradlab_gather(samples, &sample, 1, row);
        g_string_append_printf(found, "%s%g:", sample ? "; " : "", samples->targets[sample]);
        for (size_t feature = 0; feature < samples->features; feature++)
            g_string_append_printf(found, " %.3g", row[feature]);
    }
    g_assert_cmpstr(found->str, ==, expected);
}

static void assert_described(const sample_set *read, const char *key, const char *expected)
{
    g_assert_cmpstr(json_string_value(json_object_get(read->description, key)), ==, expected);
}

static void test_table(void)
{
    samples_request request = {SOURCES(store_text("a", "x,z,class\n1,5,fox\n3,5,ant\n1,5,cat\n3,5,fox\n")),
                               store_text("b", "class;z;x\ncat;6;5\n")};
    g_autoptr(sample_set) read = read_well(request);
    assert_samples(&read->training, "2: -1 0; 0: 1 0; 1: -1 0; 2: 1 0");
    assert_samples(&read->test, "1: 3 1");
    g_assert_cmpint(read->test.classes, ==, 3);
    assert_described(read, "classes", "[\"ant\",\"cat\",\"fox\"]");
    assert_described(read, "features", "[\"x\",\"z\"]");
    assert_described(read, "means", "[2.0,5.0]");

    request = (samples_request){request.sources, .formula = "x ~ z", .standardize = SAMPLES_STANDARDIZE_NONE,
                                .kind = GRADLAB_TARGETS};
    g_autoptr(sample_set) numbers = read_well(request);
    assert_samples(&numbers->training, "1: 5; 3: 5; 1: 5; 3: 5");
    g_assert_cmpint(numbers->training.classes, ==, 0);
}

static void test_libsvm(void)
{
    g_autoptr(sample_set) read =
        read_well((samples_request){SOURCES(store_text("a", "10 1:2\n-1 3:4\n"), store_text("b", "9 2:0\n")),
                                    store_text("c", "10 2:1 7:1\n")});
    assert_samples(&read->training, "2: 2 0 0; 0: 0 0 4; 1: 0 0 0");
    assert_samples(&read->test, "2: 0 1 0");
    assert_described(read, "classes", "[\"-1\",\"9\",\"10\"]");
    g_assert_cmpuint(read->file_starts[1], ==, 2);
}

static const char *store_labelled(const char *format, int rows, int classes)
{
    g_autoptr(GString) text = g_string_new("x,y\n");
    for (int row = 0; row < rows; row++)
        g_string_append_printf(text, "%d,%s%d\n", row, format, row % classes);
    return store_text("labelled", text->str);
}

static void test_targets_that_are_no_classes(void)
{
    refuse((samples_request){SOURCES("generated:regression,rows=50")}, "is a quantity");
    refuse((samples_request){SOURCES(store_labelled("", 5, 1))}, "every sample has the label '0'");
    refuse((samples_request){SOURCES(store_labelled("c", 5, 1))}, "every sample has the label 'c0'");
    refuse((samples_request){SOURCES(store_labelled("", 100, 60))}, "60 different values in 100 samples");
    refuse((samples_request){SOURCES(store_labelled("c", 100, 100))}, "100 different values in 100 samples");
    refuse((samples_request){SOURCES(store_labelled("", 40000, 10001))}, "limit of 10000");
    refuse((samples_request){SOURCES(store_labelled("", 9, 3)), store_text("b", "x,y\n1,3\n")},
           "label 3, which training never saw");
    g_autoptr(sample_set) large =
        read_well((samples_request){SOURCES(store_text("large", "0 1:300\n1 1:400\n"))});
    g_assert_cmpfloat_with_epsilon(large->training.values[0], 300 / sqrt(125000), 1e-6);
    refuse((samples_request){SOURCES(store_text("b", "0 1:1e39\n1 1:1\n")),
                             .standardize = SAMPLES_STANDARDIZE_NONE},
           "single precision");
    g_autoptr(sample_set) marks = read_well((samples_request){SOURCES(store_labelled("0.", 30, 10))});
    g_assert_cmpint(marks->training.classes, ==, 10);
}

static void test_labels_beside_images(void)
{
    const char *names[][2] = {{"train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz"},
                              {"t10k-images.idx3-ubyte", "t10k-labels.idx1-ubyte"},
                              {"half-images-idx3-ubyte", "half-labels-idx1-ubyte.gz"},
                              {"Images.gz", "Labels"}};
    uint64_t hash = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const char *labels = store(names[i][1], BYTES(LABELS));
        g_autoptr(sample_set) read = read_well((samples_request){SOURCES(store(names[i][0], BYTES(IMAGES)))});
        assert_samples(&read->training, "1: 0 0.2; 0: 0.4 0.6; 1: 0.8 1");
        assert_described(read, "image", "[1,1,2]");
        g_assert_cmpstrv(read->companions, SOURCES(labels));
        g_assert_true(i == 0 || read->hash == hash);
        hash = read->hash;
    }
    const char *wide = store("wide", BYTES("\0\0\x0b\1\0\0\0\3"
                                           "\1\2\xff\xfe\0\0"));
    g_autoptr(sample_set) named =
        read_well((samples_request){SOURCES(store("pictures", BYTES(IMAGES))), .labels = wide});
    assert_described(named, "classes", "[\"-2\",\"0\",\"258\"]");
    g_assert_null(named->companions);
    g_assert_cmpuint(named->hash, !=, hash);
}

static void test_channels(void)
{
    const char *labels = store("one", BYTES("\0\0\x08\1\0\0\0\1\5"));
    const char *first = store("first", BYTES("\0\0\x08\4"
                                             "\0\0\0\1\0\0\0\2\0\0\0\3\0\0\0\2"
                                             "aabbccxxyyzz"));
    const char *last = store("last", BYTES("\0\0\x08\4"
                                           "\0\0\0\1\0\0\0\3\0\0\0\2\0\0\0\2"
                                           "axaxbybyczcz"));
    samples_request request = {SOURCES(first), last, labels, labels, .kind = GRADLAB_TARGETS};
    g_autoptr(sample_set) read = read_well(request);
    assert_described(read, "image", "[2,3,2]");
    g_assert_cmpmem(read->test.bytes, 12, "aabbccxxyyzz", 12);
    request.standardize = SAMPLES_STANDARDIZE_ALL;
    g_autoptr(sample_set) scaled = read_well(request);
    float row[12];
    gradlab_gather(&scaled->test, &(uint32_t){0}, 1, row);
    for (int pixel = 0; pixel < 12; pixel++)
        g_assert_cmpfloat_with_epsilon(row[pixel], ((pixel % 6 >> 1) - 1) * sqrt(1.5), 1e-6);
}

static void test_bad_images(void)
{
    const struct {
        GBytes *images, *labels;
        const char *cause;
    } cases[] = {
        {BYTES(IMAGES_HEADER "12345"), BYTES(LABELS),
         "i is truncated: its header declares 3 images, but it ends after 2"},
        {BYTES(IMAGES "7"), BYTES(LABELS), "i goes on after the 3 images"},
        {BYTES("\0\0\x08\3\0\0"), BYTES(LABELS), "i is truncated: it ends inside its header"},
        {BYTES("\0\0\x08\3\0\0\0\3\0\0\0\0\0\0\0\2"), BYTES(LABELS),
         "3 images of 0 x 2, and no size may be 0"},
        {BYTES("\0\0\x08\3\0\0\0\3\xff\xff\xff\xff\xff\xff\xff\xff"), BYTES(LABELS), "limit of 16 MiB"},
        {BYTES("\0\0\x08\3\xff\0\0\0\0\0\0\1\0\0\0\1"), BYTES(LABELS), "limit of 2000000000 images"},
        {BYTES("\0\0\x08\3\x70\0\0\0\0\0\x10\0\0\0\x10\0"), BYTES(LABELS), "GiB of memory"},
        {BYTES("\0\0\x08\x09"), BYTES(LABELS), "declares 9 axes"},
        {BYTES("\0\0\x0d\3\0\0\0\3\0\0\0\1\0\0\0\2"), BYTES(LABELS), "must be unsigned bytes"},
        {BYTES(LABELS), BYTES(LABELS), "i holds labels, not images"},
        {BYTES(IMAGES), BYTES(IMAGES), "l has 3 axes, as images do"},
        {BYTES(IMAGES), BYTES("\0\0\x08\1\0\0\0\2\1\2"), "l has 2 labels, but"},
        {BYTES(IMAGES), BYTES("\0\0\x08\1\0\0\0\3\1\2"), "l is truncated"},
        {BYTES(IMAGES), BYTES("1\n2\n3\n"), "l is not an IDX file of labels"},
        {BYTES("x,y\n1,2\n"), BYTES(LABELS), "--labels is for IDX images"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        refuse((samples_request){SOURCES(store("i", cases[i].images)), .labels = store("l", cases[i].labels)},
               cases[i].cause);
    refuse((samples_request){SOURCES(store("lone-images", BYTES(IMAGES)))},
           "lone-labels; name them with --labels");
    refuse((samples_request){SOURCES("generated:images,rows=50"), "generated:images,size=9"},
           "images of 9 x 9 pixels");
    refuse((samples_request){SOURCES("generated:images,rows=50"), "generated:regression"},
           "not an IDX file of images");
    refuse((samples_request){SOURCES("generated:regression"), "generated:images"}, "is an IDX file");
}

static void test_pixels_are_bytes_over_255(void)
{
    uint8_t bytes[256];
    float rows[256];
    for (int byte = 0; byte < 256; byte++)
        bytes[byte] = byte;
    gradlab_gather(&(gradlab_samples){2, 128, 1, 8, 16, .bytes = bytes}, (uint32_t[]){1, 0}, 2, rows);
    for (int byte = 0; byte < 256; byte++)
        g_assert_cmpfloat(rows[byte ^ 128], ==, (float)byte / 255);
}

static void assert_text(const gradlab_samples *samples, const char *expected)
{
    g_assert_cmpmem(samples->bytes, samples->count * samples->features + 1, expected, strlen(expected));
}

static void test_windows(void)
{
    const char *raw = store_text("raw.gz", "a\r\n\xff\xfezz\n"),
               *letters = store_text("letters", "abcdefghijklm");
    samples_request request = {SOURCES(raw), letters, .kind = GRADLAB_WINDOWS, .window = 3};
    g_autoptr(sample_set) read = read_well(request);
    assert_text(&read->training, "a\r\n\xff\xfezz");
    assert_text(&read->test, "abcdefghijklm");

    request = (samples_request){SOURCES(letters, store_text("digits", "01234567890123")), .holdout = 0.25,
                                .kind = GRADLAB_WINDOWS, .window = 3};
    g_autoptr(sample_set) split = read_well(request);
    assert_text(&split->training, "abcdefghi0123456789");
    assert_text(&split->test, "jkl9012");
    g_assert_cmpuint(split->file_starts[1], ==, 3);
    request.window = 13;
    refuse(request, "letters has 13 bytes, but one window needs 14");
    request.sources = SOURCES("generated:images");
    refuse(request, "is not plain text but an IDX file");
}

/* Every sample is on one side, in its order and with its label. */
static void assert_split(const gradlab_samples *all, const sample_set *split)
{
    g_autofree float *wanted = g_new(float, all->features), *found = g_new(float, all->features);
    uint32_t kept = 0, held = 0;
    for (uint32_t sample = 0; sample < all->count; sample++) {
        gradlab_gather(all, &sample, 1, wanted);
        gradlab_gather(&split->training, &(uint32_t){kept % split->training.count}, 1, found);
        bool stayed = memcmp((char *)wanted, (char *)found, all->features * sizeof(float)) == 0;
        if (!stayed)
            gradlab_gather(&split->test, &held, 1, found);
        g_assert_cmpmem(found, all->features * sizeof(float), wanted, all->features * sizeof(float));
        g_assert_cmpfloat(all->targets[sample], ==,
                          stayed ? split->training.targets[kept++] : split->test.targets[held++]);
    }
    g_assert_cmpuint(kept, ==, split->training.count);
}

static void test_holdout(void)
{
    const char *kinds[] = {"images,size=8,channels=2", "classification,classes=3", "regression"};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        g_autofree char *small = g_strdup_printf("generated:%s,rows=50", kinds[i]),
                        *large = g_strdup_printf("generated:%s,rows=150,sample=1", kinds[i]);
        samples_request request = {SOURCES(small, large), .standardize = SAMPLES_STANDARDIZE_NONE,
                                   .kind = i < 2 ? GRADLAB_CLASSES : GRADLAB_TARGETS};
        g_autoptr(sample_set) all = read_well(request);
        request.holdout = 0.2;
        g_autoptr(sample_set) split = read_well(request);
        g_assert_cmpuint(split->file_starts[1], ==, 40);
        g_assert_cmpuint(split->file_starts[2], ==, 160);
        g_assert_cmpuint(split->test.count, ==, 40);
        g_assert_cmpuint(split->hash, !=, all->hash);
        assert_split(&all->training, split);
    }
    const char *const *sources = SOURCES(store_labelled("", 4, 2));
    refuse((samples_request){sources, sources[0], .holdout = 0.5}, "give only one of them");
    refuse((samples_request){sources, .holdout = 0.1}, "of 4 rows leaves none to test on");
    refuse((samples_request){sources, .holdout = 0.9}, "of 4 rows leaves none to train on");
    refuse((samples_request){sources, .holdout = 0.75}, "only one class");
    g_autoptr(sample_set) rare = read_well((samples_request){
        SOURCES(store_text("rare", "a,b,y\n1,0,1\n0,1,2\n")), .holdout = 0.5, .kind = GRADLAB_TARGETS});
    g_assert_nonnull(strstr(rare->notes->pdata[rare->notes->len - 1], "took every row in which"));
    refuse((samples_request){sources, .holdout = 20}, "a share below 1");
}

/* The rows count up, so a held-out part that is not spread over the file would have another mean. */
static void test_holdout_comes_before_standardizing(void)
{
    g_autoptr(sample_set) read =
        read_well((samples_request){SOURCES(store_labelled("", 2000, 2)), .holdout = 0.5});
    double kept = 0, held = 0;
    for (size_t row = 0; row < 1000; row++) {
        kept += read->training.values[row] / 1000;
        held += read->test.values[row] / 1000;
    }
    g_assert_cmpfloat_with_epsilon(kept, 0, 1e-6);
    g_assert_cmpfloat(fabs(held), >, 1e-4);
    g_assert_cmpfloat(fabs(held), <, 0.15);
}

/* The test accuracy of the linear model whose weights are the classes' sums of samples. */
static double linear_accuracy(const char *training, const char *test)
{
    g_autoptr(sample_set) read =
        read_well((samples_request){SOURCES(training), test, .standardize = SAMPLES_STANDARDIZE_ALL});
    size_t features = read->training.features, classes = read->training.classes, right = 0;
    g_autofree double *weights = g_new0(double, classes *features);
    g_autofree float *row = g_new(float, features);
    for (uint32_t sample = 0; sample < read->training.count; sample++) {
        gradlab_gather(&read->training, &sample, 1, row);
        for (size_t feature = 0; feature < features; feature++)
            weights[(size_t)read->training.targets[sample] * features + feature] += row[feature];
    }
    for (uint32_t sample = 0; sample < read->test.count; sample++) {
        gradlab_gather(&read->test, &sample, 1, row);
        double scores[10] = {0};
        size_t best = 0;
        for (size_t class = 0; class < classes; class ++) {
            for (size_t feature = 0; feature < features; feature++)
                scores[class] += weights[class * features + feature] * row[feature];
            best = scores[class] > scores[best] ? class : best;
        }
        right += (double)best == read->test.targets[sample];
    }
    return (double)right / (double)read->test.count;
}

/* The same for the class of the nearest training image. */
static double nearest_accuracy(const char *training, const char *test)
{
    g_autoptr(sample_set) read = read_well((samples_request){SOURCES(training), test});
    size_t pixels = read->training.features, right = 0;
    for (size_t image = 0; image < read->test.count; image++) {
        size_t nearest = 0, least = SIZE_MAX;
        for (size_t other = 0; other < read->training.count; other++) {
            size_t distance = 0;
            for (size_t at = 0; at < pixels; at++)
                distance +=
                    abs(read->test.bytes[image * pixels + at] - read->training.bytes[other * pixels + at]);
            nearest = distance < least ? other : nearest;
            least = MIN(distance, least);
        }
        right += read->training.targets[nearest] == read->test.targets[image];
    }
    return (double)right / (double)read->test.count;
}

#define WITH_TEST(recipe) "generated:" recipe ",rows=2000", "generated:" recipe ",rows=500,sample=1"

/* Stripes shifted by half a period are their own negative, so a linear model gets at most one of the two
 * right. */
static void test_generated_classes(void)
{
    g_assert_cmpfloat(linear_accuracy(WITH_TEST("classification,classes=5,features=30,skew=0")), >, 0.6);
    g_assert_cmpfloat(nearest_accuracy(WITH_TEST("images,size=8")), >, 0.95);
    g_assert_cmpfloat(linear_accuracy(WITH_TEST("images,size=16")), <, 0.55);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/samples/table", test_table);
    g_test_add_func("/samples/libsvm", test_libsvm);
    g_test_add_func("/samples/targets-that-are-no-classes", test_targets_that_are_no_classes);
    g_test_add_func("/samples/labels-beside-images", test_labels_beside_images);
    g_test_add_func("/samples/channels", test_channels);
    g_test_add_func("/samples/bad-images", test_bad_images);
    g_test_add_func("/samples/pixels-are-bytes-over-255", test_pixels_are_bytes_over_255);
    g_test_add_func("/samples/windows", test_windows);
    g_test_add_func("/samples/holdout", test_holdout);
    g_test_add_func("/samples/holdout-comes-before-standardizing", test_holdout_comes_before_standardizing);
    g_test_add_func("/samples/generated-classes", test_generated_classes);
    return g_test_run();
}
