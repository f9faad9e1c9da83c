/* What the roles of a parameter server say to each other. Roles are state machines: a message comes in, and
 * messages and their cost in flops go to the machine's outbox. */
#pragma once

#include "net/wire.h"

/* A clock counts barriers in its upper half and ticks in its lower, so a worker at a barrier is ahead of all
 * that are not, however often they tick. "Complete to c" means holding every update made at clocks below c.
 */
typedef int64_t ps_clock;
#define PS_ERA ((ps_clock)1 << 32)
#define PS_START PS_ERA /* leaves 0 for "never" */
#define PS_FINISHED INT64_MAX

typedef enum { PS_CLIENT, PS_AGGREGATOR, PS_SERVER } ps_role;

typedef enum {
    PS_UPDATE, /* up: deltas of rows, numbered `batch`; the sender is now at `clock` */
    PS_PULL,   /* up: ids of rows, wanted complete to `clock` */
    PS_REPLY,  /* down: the rows of a pull, complete to `clock`, with the receiver's batches up to `batch` */
    PS_EARLY,  /* down: the same, unasked */
    PS_ANNOUNCE, /* down: all workers have reached `clock`; with push, brings every row held up to it */
    PS_REQUEST,  /* up: a key-value operation, to be done once the server is at `clock` */
    PS_ANSWER,   /* down: its result */
    PS_PACKED,   /* up: an update, compressed */
} ps_message_kind;

typedef struct {
    ps_clock clock;
    uint32_t batch;
    uint16_t lead; /* of an update or an announcement: how far past `clock` the sender knows a worker to be */
    uint8_t kind, role; /* the role addressed */
} ps_header;

typedef struct {
    int rank;
    ps_role role;
} ps_address;

typedef struct {
    int rank;
    GBytes *bytes;
} ps_message;

typedef struct {
    int rank; /* of this machine: messages to it are free */
    GArray *messages;
    double flops;
} ps_outbox;

static inline ps_header ps_message_open(GBytes *message, wire_reader *body)
{
    ps_header header;
    *body = wire_open(message);
    wire_get(body, &header, sizeof header);
    return header;
}

/* A draft leaves room for its header. */
static inline wire_writer *ps_draft(wire_writer *draft)
{
    if (!draft->size)
        wire_put(draft, &(ps_header){0}, sizeof(ps_header));
    return draft;
}

/* Empties the draft into the outbox, and lends the message. */
static inline GBytes *ps_post(ps_outbox *outbox, wire_writer *draft, ps_address to, ps_header header)
{
    header.role = to.role;
    memcpy(ps_draft(draft)->data, &header, sizeof header);
    ps_message message = {to.rank, wire_finish(draft)};
    g_array_append_val(outbox->messages, message);
    return message.bytes;
}
