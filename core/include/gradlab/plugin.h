/* A plug-in is a shared library that adds members to gradlab's families:
 *
 *     #include <gradlab/plugin.h>
 *
 *     static const gradlab_codec mine = {...};
 *
 *     GRADLAB_PLUGIN(registry)
 *     {
 *         gradlab_add_codec(registry, &mine);
 *     }
 *
 * Build it with `cc -O2 -shared -fPIC mine.c -o mine.so`, and give any command `--plugin mine.so`.
 *
 * Simulated ranks share one process, so a plug-in keeps no state in global variables. */
#pragma once

#include "gradlab/codec.h"
#include "gradlab/collective.h"
#include "gradlab/method.h"
#include "gradlab/optimizer.h"
#include "gradlab/priority.h"
#include "gradlab/workload.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gradlab_registry gradlab_registry;

/* For the body of GRADLAB_PLUGIN. The descriptor is borrowed for good, so it is static. If one is faulty or
 * its name is taken, the plug-in is refused with the cause. */
void gradlab_add_workload(gradlab_registry *registry, const gradlab_workload *workload);
void gradlab_add_optimizer(gradlab_registry *registry, const gradlab_optimizer *optimizer);
void gradlab_add_codec(gradlab_registry *registry, const gradlab_codec *codec);
void gradlab_add_method(gradlab_registry *registry, const gradlab_method *method);
void gradlab_add_priority(gradlab_registry *registry, const gradlab_priority *priority);
/* `operation` is as on the command line: "allreduce". */
void gradlab_add_algorithm(gradlab_registry *registry, const char *operation,
                           const gradlab_algorithm *algorithm);

/* Goes up with each release that changes what a compiled plug-in relies on. */
#define GRADLAB_ABI 1
/* Tells apart most changes between releases too. */
#define GRADLAB_ABI_BYTES                                                                                    \
    (sizeof(gradlab_flag) + sizeof(gradlab_tensor) + sizeof(gradlab_workload) + sizeof(gradlab_model) +      \
     sizeof(gradlab_batch) + sizeof(gradlab_samples) + sizeof(gradlab_optimizer) +                           \
     sizeof(gradlab_tensor_update) + sizeof(gradlab_codec) + sizeof(gradlab_coding) +                        \
     sizeof(gradlab_priority) + sizeof(gradlab_candidate) + sizeof(gradlab_algorithm) +                      \
     sizeof(gradlab_shape) + sizeof(gradlab_step) + sizeof(gradlab_cost) + sizeof(gradlab_method) +          \
     sizeof(gradlab_round))

/* Its first two fields stay as they are in every ABI. */
typedef struct {
    uint32_t abi, abi_bytes;
    void (*add_members)(gradlab_registry *registry);
} gradlab_plugin_stamp;

__attribute__((visibility("default"))) extern const gradlab_plugin_stamp gradlab_plugin;

/* Once in a plug-in, followed by a body that adds its members to `registry`. */
#define GRADLAB_PLUGIN(registry)                                                                             \
    static void gradlab_add_members(gradlab_registry *);                                                     \
    const gradlab_plugin_stamp gradlab_plugin = {GRADLAB_ABI, GRADLAB_ABI_BYTES, gradlab_add_members};       \
    static void gradlab_add_members(gradlab_registry *registry) /* NOLINT(bugprone-macro-parentheses) */

#ifdef __cplusplus
}
#endif
