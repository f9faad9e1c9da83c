/* A seeded tangle of collectives in overlapping groups, for any transport. Each rank starts the channels in
 * an order of its own, and checks its data as each request ends. */
#pragma once

#include "net/net.h"

/* A task's body, whose context points to a uint64_t seed. It returns early after a halt. */
void concurrent_collectives(net *self, void *seed);
