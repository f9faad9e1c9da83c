/* The members that this process knows: those of the core's lists, and those that plug-ins added. Both come in
 * through the calls of gradlab/plugin.h. */
#pragma once

#include "gradlab/plugin.h"
#include "support/family.h"

enum { REGISTRY_MOST_MEMBERS = 64 }; /* of one family */

/* The family with the plug-ins' members too; or the argument itself, if that is a closed family or NULL. The
 * result lasts as long as the process. */
const family *registry_family(const family *built_in);

/* Lets a plug-in add its members. `options` is the set of names of gradlab's own options. If any member is
 * refused, none is added. */
bool registry_admit(void (*add_members)(gradlab_registry *registry), GHashTable *options, GError **error);

/* How many members there are in all, and a way back to when there were so many. */
size_t registry_size(void);
void registry_shrink(size_t size);
