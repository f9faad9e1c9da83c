/* The half of a server or an aggregator that faces the workers: applies their updates, keeps the minimum of
 * their clocks, parks reads until they can be answered, and sends changed rows to the children that hold
 * them.
 *
 * A server's rows are its shard. An aggregator is a downlink on top of an uplink: its rows are that cache, so
 * what its children add is merged and pending there, and it answers them with its own read-my-writes. */
#pragma once

#include "ps/tables/optimizer.h"
#include "ps/tables/uplink.h"

typedef struct {
    ps_address address;
    ps_clock clock;
    uint32_t batches_applied;
    GQueue held;         /* of updates, in a synchronous run, until their clock is complete */
    ps_clock held_clock; /* at which the oldest of them was made */
    wire_writer rows;
    ps_clock rows_complete;
} ps_child;

typedef struct {
    const ps_config *config;
    ps_outbox *outbox;
    ps_uplink *uplink;       /* borrowed; NULL in a server */
    ps_optimizer *optimizer; /* NULL where updates are summed */
    ps_model *rows, *last_sent;
    ps_backlog changed;
    int *sole_writers;     /* for each changed row, the only child that changed it, or -1 */
    uint64_t *subscribers; /* for each row, a bit a child */
    ps_child *children;
    int child_count;
    ps_clock clock;     /* the minimum of the children's */
    int laggards;       /* how many children are at it */
    ps_clock announced; /* to the children */
    ps_clock furthest;  /* that any worker below has reached */
    GArray *parked;
} ps_downlink;

/* Takes over `children`, of which only the addresses are set; all but a last one on this machine have
 * consecutive ranks. Without an uplink it serves shard `shard` of the initial model. */
ps_downlink *ps_downlink_new(const ps_config *config, ps_outbox *outbox, ps_uplink *uplink, int shard,
                             ps_child *children, int child_count);
void ps_downlink_free(ps_downlink *downlink);

/* Takes an update or a pull from a child. False if the message is malformed. */
bool ps_downlink_receive(ps_downlink *downlink, int rank, GBytes *message);
/* Passes on the rows and the clock that an aggregator's uplink has just taken from `body`. */
void ps_downlink_relay(ps_downlink *downlink, wire_reader body);

/* As ps_uplink_send_early. */
double ps_downlink_send_early(ps_downlink *downlink, double allowance_bytes);
