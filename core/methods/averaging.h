/* What the methods share whose workers take steps alone and then average their moves. */
#pragma once

#include "training/replica.h"

/* One round of local SGD. */
void averaging_round(gradlab_replica *self);

bool averaging_resolve(training_settings *settings, const dataset *data, GError **error);
