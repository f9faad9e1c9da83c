/* The priorities of early sends; see gradlab/priority.h. */
#pragma once

#include "gradlab/priority.h"
#include "ps/tables/model.h"
#include "support/family.h"
#include "support/random.h"

extern const family ps_priorities;
