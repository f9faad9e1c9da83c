/* One server's share of the keys. */
#pragma once

#include "ps/protocol/config.h"
#include "ps/protocol/messages.h"

typedef struct kv_store kv_store;

kv_store *kv_store_new(const ps_config *config, ps_outbox *outbox);
void kv_store_free(kv_store *store);

/* Does the request, or parks it if it needs a later clock than the server's. False if it is malformed. */
bool kv_store_receive(kv_store *store, int rank, GBytes *message, ps_clock clock);
void kv_store_advance(kv_store *store, ps_clock clock);
