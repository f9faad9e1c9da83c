/* FedProx (Li et al. 2020) adds mu/2 |y - x|^2 to a client's loss, which keeps its model y near the server's
 * x. */
#include "gradlab/method.h"

typedef struct {
    double mu;
} settings;

static const gradlab_flag flags[] = {{"proximal", GRADLAB_NUMBER, offsetof(settings, mu),
                                      "how strongly a client is pulled back to the server's model",
                                      .preset = "0.01"},
                                     {0}};

static double correct(const gradlab_client *client, const gradlab_tensor *gradient)
{
    const settings *own = client->settings;
    GRADLAB_WITH_REAL(gradient->kind, {
        real *g = gradient->cells, mu = (real)own->mu;
        const real *y = client->parameters.cells, *x = client->start.cells;
        _Pragma("omp simd") for (size_t i = 0; i < gradient->count; i++) g[i] += mu * (y[i] - x[i]);
    });
    return 3.0 * (double)gradient->count;
}

static bool corrects(const void *own)
{
    return ((const settings *)own)->mu > 0;
}

const gradlab_method method_fedprox = {
    .about = {"fedprox", "federated averaging whose clients are pulled back to the server's model",
              GRADLAB_FLAGS(flags, settings), .reads = GRADLAB_FEDERATION_OPTIONS " deadline"},
    .federation = &(const gradlab_federation){.correct = correct, .corrects = corrects}};
