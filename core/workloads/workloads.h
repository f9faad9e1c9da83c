#pragma once

#include "support/family.h"

extern const family workloads;
