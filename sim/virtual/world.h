/* The state of a virtual cluster, shared by the files of this folder and by nothing else. */
#pragma once

#include "support/fiber.h"
#include "virtual/agenda.h"
#include "virtual/virtual.h"

typedef struct world world;
typedef struct reuse_memory reuse_memory;

/* Which of a round's transfers still wait for their other side. */
typedef struct {
    int *following;    /* for each: MATCHED, or in a wide round the next with the same peer and direction */
    GHashTable *first; /* in a wide round: the first that waits, by peer and direction */
} posted_round;

enum { MATCHED = -1 };

/* What a machine's processor has yet to do. It goes on whatever else the machine is doing. */
typedef struct {
    net_ticket queued, done; /* counts of pieces */
    GArray *waiting_flops;   /* the pieces behind the one that is running */
} work_queue;

/* Only a machine's own strand listens for messages, or waits for requests. */
typedef enum __attribute__((packed)) { RUNNING, COMPUTING, IN_ROUND, LISTENING, WAITING, ENDED } strand_state;

/* A sequence of things that a machine does, each blocking the next: the rank's own code, or the requests of
 * one channel. */
typedef struct strand {
    int rank;
    int16_t channel;
    strand_state state;
    bool for_requests;
    struct strand *sibling, *next_ready;

    net_rounds *rounds; /* while it runs them */
    net_round round;
    posted_round posted;
    union {
        double posted_s;    /* while IN_ROUND */
        net_ticket awaited; /* while COMPUTING */
    };
    int64_t round_depth;    /* the longest chain of rounds that this one will end */
    int capacity;           /* of `posted` */
    int unmatched, unended; /* transfers of the round */
} strand;

typedef struct machine {
    net net; /* first, so that a pointer to one is a pointer to the other */
    world *world;
    fiber *fiber; /* NULL for a rank without a body */
    strand own;   /* its siblings run requests */

    int under_way;      /* flows to or from it */
    double accounted_s; /* its tally is true up to here */
    work_queue work;
    appointment alarm;
    int64_t depth; /* the longest chain of rounds that it has ended */

    GQueue events;
    GHashTable *channels; /* by the rank that they lead to */
} machine;

/* What the fabric carries: a transfer of a round, or a message. */
typedef struct {
    GList link; /* in the world's `flows` */
    int from, to;
    uint64_t size_bytes;
    double start_s;
    net_limits limits;
    struct letter *letter; /* NULL for a round's transfer */
    int channel;           /* of a round's transfer */
    bool announced;        /* its sender posted it before its receiver */
    bool sent;             /* its sender has gone on */
} flow;

struct world {
    fabric *fabric;
    const net_task *task;
    timeline *timeline;
    machine *machines;
    int living, computing; /* machines that have not ended, and strands blocked on work */
    bool halted;

    double now_s;
    agenda alarms;
    strand *first_ready, *last_ready;

    GQueue flows;        /* all that have not ended */
    GPtrArray *starting; /* those of this instant, which the fabric does not have yet */

    reuse_memory *memory; /* NULL where rounds cannot be reused */
    int64_t depth, rounds_reused;
};

/* world.c */

/* Brings the machine's tally up to the present. Comes before any change to what it is doing. */
void machine_account(machine *self);
void strand_wake(world *in, strand *self);
flow *flow_open(world *in, int from, int to, uint64_t size_bytes);
/* Counts the flow as delivered, and frees it. */
void flow_close(world *in, flow *self);

/* work.c */

net_ticket work_add(machine *self, double flops);
/* Whether that piece is unfinished. If so the strand is blocked until it is done. */
bool work_await(world *in, strand *self, net_ticket ticket);
/* Follows each advance of the fabric. */
void work_collect(world *in);
void work_clear(machine *self);

/* rounds.c */

/* Goes on through the strand's rounds. False when none is left; otherwise the strand is blocked. */
bool rounds_continue(world *in, strand *self);
/* The strand whose transfers that rank has on that channel; NULL if it has none. */
strand *rounds_strand(const world *in, int rank, int channel);
void rounds_release_sender(world *in, flow *sent);
void rounds_arrive(world *in, flow *arrived);
void rounds_clear(strand *self);

/* requests.c */

void requests_start(machine *self, net_request *request);
/* NULL if no request is under way on that channel. */
strand *requests_strand(const machine *self, int channel);
/* Fills in the strand's round from its first request. False when that has no more. */
bool requests_next_round(strand *self);
/* Goes on through the strand's requests until it is blocked or has none. */
void requests_continue(world *in, strand *self);
void requests_clear(machine *self);

/* messages.c */

void messages_send(machine *self, int peer, GBytes *message, uint64_t size_bytes, net_limits limits);
bool messages_take_event(machine *self, net_event *event);
void messages_arrive(world *in, flow *arrived);
void messages_clear(machine *self);

/* reuse.c */

reuse_memory *reuse_new(void);
void reuse_free(reuse_memory *self);
/* Whether the starting flows are a round that the fabric has timed. If so the clock has moved to its end. */
bool reuse_recall(world *in);
/* Follows each advance of the fabric, once the flows that ended are closed. */
void reuse_learn(world *in);

/* stall.c */

char *stall_report(const world *in);
