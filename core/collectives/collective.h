/* Collective operations. Plan one once, then run it as often as needed:
 *
 *     collective_request request = {.machines = self->size, .count = n, .reduction = &gradlab_sum_double};
 *     collective_plan plan;
 *     if (!collective_plan_init(&plan, &collective_allreduce, "ring", &request, error)) ...
 *     g_auto(collective_scratch) scratch = {0};
 *     collective_run(&plan, self, gradient, &scratch);
 *
 * Every operation works in place on one buffer a rank. With P machines:
 *
 *     operation        buffer      before                       after
 *     reduce           count       each rank's vector           the root has the result
 *     broadcast        count       the root's vector            all have it
 *     allreduce        count       each rank's vector           all have the result, bit for bit the same
 *     reduce-scatter   count       each rank's vector           rank r has block r of the result, a block
 *                                                               being ceil(count / P) elements
 *     scan             count       each rank's vector           rank r has the result over ranks 0 to r
 *     gather           P x count   rank r has block r           the root has all blocks
 *     scatter          P x count   the root has all blocks      rank r has block r
 *     allgather        P x count   rank r has block r           all have all blocks
 *     alltoall         P x count   block j is for rank j        block j is from rank j
 *     barrier          none
 *
 * What the table does not name is used as working space. */
#pragma once

#include "gradlab/collective.h"
#include "gradlab/reduction.h"
#include "net/net.h"
#include "support/family.h"

enum { COLLECTIVE_MOST_MACHINES = 1 << 20, COLLECTIVE_MOST_PIECES = 1 << 28 };

typedef gradlab_algorithm collective_algorithm;
typedef gradlab_cost collective_cost;
typedef gradlab_shape collective_shape;

typedef struct {
    member about;
    const family *algorithms; /* the built-in ones, of collective_algorithm */
    enum {
        COLLECTIVE_NOTHING,
        COLLECTIVE_VECTOR,
        COLLECTIVE_BLOCK_A_RANK,
        COLLECTIVE_BLOCK_A_PAIR,
    } carries;
    bool rooted, reduces;
    /* On the ideal network no algorithm beats either of this cost's two terms, save that one which sends
     * to all at once needs only one latency. */
    collective_cost (*lower_bound)(int machines);
} collective_op;

extern const family collective_ops;
extern const collective_op collective_reduce, collective_broadcast, collective_allreduce, collective_alltoall,
    collective_gather, collective_scatter, collective_allgather, collective_reduce_scatter, collective_scan,
    collective_barrier;

/* The numbers in the cost formulas. A rate of 0 makes its term free. */
typedef struct {
    double latency_s, bandwidth_Bps;             /* between nodes, over all of a node's cards */
    double inner_latency_s, inner_bandwidth_Bps; /* between the ranks of one node */
    double reduce_rate_Bps;
} collective_rates;

typedef struct collective_chooser collective_chooser;

typedef struct {
    int machines, root;
    uint64_t count;                     /* elements; see the table above */
    const gradlab_reduction *reduction; /* for the operations that reduce; borrowed by the plan */
    size_t element_bytes;               /* for the others; 0 means 1 */
    double flops_per_element;           /* charged for each element that a rank combines */
    int ranks_per_node;                 /* consecutive ranks share a node; 0 means 1 */
    int cards_per_node;                 /* a node's ranks take its network cards in turn; 0 means 1 */
    int span;                           /* see collective_spread; 0 where the machines are the first ranks */
    int pieces;                         /* of a pipeline; 0 takes the fastest */
    collective_rates rates;             /* guide the choice of pieces and algorithm, and nothing else */
    collective_chooser *chooser;        /* if not NULL, it makes that choice instead */
    const family *algorithms;           /* to choose from; NULL for the built-in ones */
} collective_request;

/* Turns a request among some ranks into one among so many of them, spread as by net_spread_rank, so that the
 * choice of an algorithm sees the links between those. */
static inline void collective_spread(collective_request *request, int machines)
{
    request->span = request->machines;
    request->machines = machines;
    request->ranks_per_node = (int)MAX(1, (int64_t)request->ranks_per_node * machines / request->span);
}

typedef struct {
    const collective_algorithm *algorithm;
    int pieces;
} collective_choice;

/* Knows more of the platform than a formula does. It must give every rank the same answer. */
struct collective_chooser {
    /* For a sound request that leaves open the algorithm (`named` is NULL), a pipeline's pieces, or both. */
    collective_choice (*choose)(collective_chooser *self, const collective_op *op,
                                const collective_algorithm *named, const collective_request *request);
};

/* The same on every rank, never changed by a run, and owning nothing. */
typedef struct {
    const collective_op *op;
    const collective_algorithm *algorithm;
    const gradlab_reduction *reduction;
    collective_shape shape;
    int rounds;
    uint64_t size_bytes;   /* of `count` elements */
    uint64_t buffer_bytes; /* of a rank's buffer, which has no padding */
    uint64_t block_bytes;
    double flops_per_block;
    bool audited; /* the algorithm is not built in, so each of its steps is checked */
} collective_plan;

/* A NULL `algorithm` takes the chooser's, or else the one whose formula is cheapest at the request's rates.
 * Fails on a root outside the machines, a request past a limit, or a reduction that the
 * algorithm would reorder and that does not commute. */
bool collective_plan_with(collective_plan *plan, const collective_op *op,
                          const collective_algorithm *algorithm, const collective_request *request,
                          GError **error);
/* The same for the built-in algorithm of that name, or NULL. Fails on an unknown name too. */
bool collective_plan_init(collective_plan *plan, const collective_op *op, const char *algorithm,
                          const collective_request *request, GError **error);

/* Fails if the algorithm has a limit on its machines, and these are too many. */
bool collective_check_machines(const collective_algorithm *algorithm, int machines, GError **error);

/* The nearest to that many pieces that leaves none empty and is not more than can gain anything. */
int collective_useful_pieces(const collective_op *op, const collective_algorithm *pipeline,
                             const collective_request *request, double pieces);

/* One rank's working memory, which grows to what its runs need and serves any plan. It starts as zeros. */
typedef struct {
    char *bytes;
    size_t size_bytes;
} collective_scratch;

void collective_scratch_clear(collective_scratch *scratch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(collective_scratch, collective_scratch_clear)

/* Every rank calls this with an equal plan, and blocks until its part is done. With `data` NULL on every rank
 * only time passes, and `scratch` may be NULL too. After a halt the buffer's content is undefined. */
void collective_run(const collective_plan *plan, net *self, void *data, collective_scratch *scratch);

/* Like collective_run, but returns at once; net/net.h says how requests are ordered. The plan, the data and
 * the scratch are in use until the request is done, though requests of one channel can share them. */
net_request *collective_start(const collective_plan *plan, net *self, void *data,
                              collective_scratch *scratch);
/* Waits for such a request and frees it. */
void collective_finish(net *self, net_request *request);

/* All-to-all on the pairwise schedule with a size for each pair. `outgoing` holds outgoing_bytes[j] bytes for
 * each rank j in turn, and `incoming`, a separate buffer, is filled likewise. Ranks learn `incoming_bytes` by
 * an ordinary all-to-all of `outgoing_bytes`. */
void collective_alltoall_varied(net *self, const void *outgoing, const uint64_t *outgoing_bytes,
                                void *incoming, const uint64_t *incoming_bytes);
