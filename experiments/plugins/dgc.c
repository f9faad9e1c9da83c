/* A codec: Deep Gradient Compression (Lin et al. 2018). A sender adds up its momentum, and sends the cells
 * where that sum is largest. A cell that has been sent loses its sum, and its stale momentum too. */
#include <gradlab/plugin.h>
#include <math.h>

typedef struct {
    double keep, momentum;
} settings;

static const gradlab_flag flags[] = {
    {"keep", GRADLAB_NUMBER, offsetof(settings, keep), "the share that is sent", "0.1", .most = 1},
    {"dgc-momentum", GRADLAB_NUMBER, offsetof(settings, momentum), "each sender's own", "0.9", .most = 1},
    {0}};

static size_t kept(const gradlab_coding *code)
{
    return (size_t)fmax(1, round(((const settings *)code->settings)->keep * (double)code->tensor.count));
}

static size_t size_bytes(const gradlab_coding *code)
{
    return kept(code) * sizeof(gradlab_entry);
}

static void encode(const gradlab_coding *code, void *encoded)
{
    gradlab_tensor velocity = gradlab_remember_like(code->state, "velocity", &code->tensor);
    gradlab_tensor unsent = gradlab_remember_like(code->state, "unsent", &code->tensor);
    double momentum = ((const settings *)code->settings)->momentum;
    gradlab_assign(&velocity, momentum, &velocity);
    gradlab_add(&velocity, 1 - momentum, &code->tensor); /* a mean, so that --step keeps its meaning */
    gradlab_add(&unsent, 1, &velocity);
    gradlab_entry *sent = encoded;
    gradlab_largest(&unsent, kept(code), sent);
    for (size_t i = 0; i < kept(code); i++) {
        gradlab_put(&unsent, sent[i].column, 0);
        gradlab_put(&velocity, sent[i].column, 0);
    }
}

static void add(const gradlab_coding *code, const void *encoded, double weight, const gradlab_tensor *sum)
{
    gradlab_add_entries(sum, weight, encoded, kept(code));
}

GRADLAB_PLUGIN(registry)
{
    static const gradlab_codec dgc = {
        {"dgc", "the largest cells of summed momentum", GRADLAB_FLAGS(flags, settings)},
        size_bytes,
        encode,
        add};
    gradlab_add_codec(registry, &dgc);
}
