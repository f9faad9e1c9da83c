/* The members that this process knows: those of the core's lists, and those that plug-ins added. */
#pragma once

#include "support/family.h"

/* The family with the plug-ins' members too; or the argument itself, if that is a closed family or NULL. The
 * result lasts as long as the process. */
const family *registry_family(const family *built_in);
