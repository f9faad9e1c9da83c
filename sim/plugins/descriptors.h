/* What each kind of descriptor must have. A message speaks of the member as "it". */
#pragma once

#include "collectives/collective.h"

/* The name and the summary. */
bool check_about(const member *about, GError **error);

/* `built_in` is the family that the descriptor is for. */
typedef bool descriptor_check(const member *descriptor, const family *built_in, GError **error);
descriptor_check check_workload, check_optimizer, check_codec, check_method, check_priority, check_algorithm;
