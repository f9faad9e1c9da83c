/* The priorities of early sends; see gradlab/priority.h. */
#pragma once

#include "gradlab/priority.h"
#include "ps/tables/model.h"
#include "support/family.h"
#include "support/random.h"

typedef gradlab_priority ps_priority;

extern const family ps_priorities;
