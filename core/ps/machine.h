/* The roles that one rank plays, and the only part of the parameter server that touches the transport.
 *
 * Worker w has rank w. In a tree of fan-in F the first F workers talk to the servers and worker w relays for
 * workers F(w+1) to F(w+2) - 1, merging its own updates with theirs. */
#pragma once

#include "net/net.h"
#include "ps/keys/store.h"
#include "ps/limiter.h"
#include "ps/tables/downlink.h"

typedef struct ps_machine ps_machine;

struct ps_machine {
    const ps_config *config;
    net *net;
    ps_outbox outbox;
    ps_uplink *client;       /* NULL on a machine without a worker */
    ps_downlink *aggregator; /* NULL on one without children */
    ps_downlink *server;     /* NULL, like `keys`, on one without a shard */
    kv_store *keys;
    GBytes **answers; /* the pairs that each server last answered with, or NULL */
    int answers_awaited;

    ps_limiter limiter;
    double least_send_bytes, next_early_s;
    uint64_t sent_bytes, delivered_bytes;

    /* Optional: called each time the server's clock has moved, before it takes another message. */
    void (*on_clock)(ps_machine *machine, void *context);
    void *context;
};

/* Borrows the configuration. */
ps_machine *ps_machine_new(const ps_config *config, net *self);
void ps_machine_free(ps_machine *machine);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ps_machine, ps_machine_free)

/* Hands a message to the role that it addresses. False if it is malformed. */
bool ps_machine_receive(ps_machine *machine, int rank, GBytes *message);

/* Pays for what is in the outbox and sends it. */
void ps_machine_flush(ps_machine *machine);

/* Pays for the worker's slice, and only then takes in what has arrived and lets the limiter send. */
void ps_machine_settle(ps_machine *machine, double flops);

/* Waits for one event and handles it. The worker's own updates stay put, since it may be in mid-edit. False
 * once the run has halted. */
bool ps_machine_wait(ps_machine *machine);

/* Serves others until all of them have finished. */
void ps_machine_serve(ps_machine *machine);
