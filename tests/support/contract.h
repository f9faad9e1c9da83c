/* Checks the staleness contract on any transport. Each worker owns a column, and each of its increments is a
 * bit of its own, so a reader can tell exactly which updates a value holds. */
#pragma once

#include "net/net.h"
#include "ps/protocol/config.h"
#include "ps/tables/model.h"

typedef enum {
    BREACH_STALENESS = 1,
    BREACH_OWN_WRITES = 2,
    BREACH_EXACTLY_ONCE = 4,
    BREACH_ISOLATION = 8, /* a synchronous read saw another's update of the same clock */
} contract_breach;

typedef struct {
    ps_config config;
    ps_model *tables;
    int64_t promised_staleness;
    unsigned breaches;
    int finished_workers;
} contract;

/* A seeded mix of every setting. `ranks` is the number of ranks to fill, or 0 for any. */
contract *contract_new(uint64_t seed, int ranks);
void contract_free(contract *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(contract, contract_free)

/* Fills `breaches` and `finished_workers` in the process of rank 0. */
net_task contract_task(contract *self);
