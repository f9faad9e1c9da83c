/* A federated method. In each round a server sends its model to some of the clients, each takes steps on its
 * own samples and sends back its move, and the server takes a step of --outer-optimizer along their mean.
 * gradlab samples the clients and times their work; the hooks here, which are all optional, say how a method
 * differs from FedAvg.
 *
 * Every tensor is the whole model as one vector. A method's `reads` must have GRADLAB_FEDERATION_OPTIONS. */
#pragma once

#include "gradlab/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

#define GRADLAB_FEDERATION_OPTIONS                                                                           \
    "participation local-passes local-steps client-speed-spread client-bandwidth client-bandwidth-spread "   \
    "outer-optimizer outer-step compress feedback"

/* One client in one round. */
typedef struct {
    const void *settings;
    gradlab_state *state;      /* the client's own, which lasts through the rounds that it sits out */
    gradlab_tensor start;      /* the server's model; not to be changed */
    gradlab_tensor parameters; /* the client's */
    int64_t steps;             /* that it takes */
    /* With `shares_vector`: the server's vector, which is not to be changed, and the client's answer, which
     * is zeros at first. */
    gradlab_tensor shared, answer;
} gradlab_client;

/* The clients' hooks may run on any thread, several at once. */
typedef struct gradlab_federation {
    /* Changes a gradient before the client's optimizer gets it, and returns the flops. */
    double (*correct)(const gradlab_client *client, const gradlab_tensor *gradient);
    /* Whether `correct` changes anything under these settings. By default it does. */
    bool (*corrects)(const void *settings);
    /* Follows the client's last step, and returns the flops. */
    double (*finish)(const gradlab_client *client);

    double step_share; /* of the workload's step for SGD that `--step auto` gives the clients; 0 means 1 */

    /* The server keeps a second vector, which is zeros at first, and sends it with the model. Each client
     * answers with one, and the server adds that to its own, weighted by the client's share of all samples.
     */
    bool shares_vector;

    /* Makes the method asynchronous: --participation clients work at any time, and a round ends whenever this
     * many moves have arrived. The step is then along their sum, divided by that number. 0 leaves the number
     * to gradlab. */
    int (*buffer)(const void *settings);
    /* With `buffer`: the weight of a move whose model is that many rounds old. By default 1. */
    double (*weight)(const void *settings, int64_t staleness);
} gradlab_federation;

#ifdef __cplusplus
}
#endif
