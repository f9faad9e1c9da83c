/* FedBuff (Nguyen et al. 2022) waits for no client. The server steps whenever enough moves have come in, and
 * counts those from old models for less. */
#include "gradlab/method.h"

#include <math.h>

typedef struct {
    int buffer;
} settings;

static const gradlab_flag flags[] = {{"buffer", GRADLAB_INTEGER, offsetof(settings, buffer),
                                      "the clients' moves that make one step of the server; auto is a "
                                      "quarter of --participation, but at least 10",
                                      .preset = "auto", .special_word = "auto", .least = 1},
                                     {0}};

static int buffer(const void *own)
{
    return ((const settings *)own)->buffer;
}

static double weight(const void *own, int64_t staleness)
{
    (void)own;
    return 1 / sqrt(1 + (double)staleness);
}

const gradlab_method method_fedbuff = {
    .about = {"fedbuff",
              "asynchronous federated learning: the server steps whenever a buffer of moves is full",
              GRADLAB_FLAGS(flags, settings), .reads = GRADLAB_FEDERATION_OPTIONS},
    .federation = &(const gradlab_federation){.buffer = buffer, .weight = weight}};
