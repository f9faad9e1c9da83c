/* Federated averaging (McMahan et al. 2017), and the same with Adam at the server (Reddi et al. 2021). */
#include "gradlab/method.h"

const gradlab_method method_fedavg = {
    .about = {"fedavg",
              "federated averaging: sampled clients take steps alone, and a server averages their moves",
              .reads = GRADLAB_FEDERATION_OPTIONS " deadline"},
    .federation = &(const gradlab_federation){0}};

const gradlab_method method_fedadam = {
    .about = {"fedadam", "federated averaging whose server follows the mean move with Adam",
              .reads = GRADLAB_FEDERATION_OPTIONS " deadline",
              .presets = "outer-optimizer=adam outer-step=0.01 outer-beta2=0.99 outer-epsilon=1e-3 "
                         "outer-bias-correction=no"},
    .federation = &(const gradlab_federation){0}};
