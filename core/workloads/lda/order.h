/* The order in which a worker visits its tokens, the same in every pass.
 *
 * The shard is cut into blocks of documents, few enough for their topic counts to be a dense array in the
 * cache. Within a block, all tokens of a word form one run, so that its row is read and incremented once.
 * Each worker shuffles its runs in its own way: workers that were all at the same word at once could learn
 * nothing from each other's early sends. */
#pragma once

#include "workloads/lda/lda.h"

enum { LDA_LOOK_AHEAD = 6 }; /* visits that may be read past the last */

typedef struct {
    uint32_t document, token; /* both counted through the shard */
} lda_visit;

typedef struct {
    uint32_t block_documents;
    uint32_t *starts;  /* document d holds tokens starts[d] to starts[d + 1] - 1 */
    lda_visit *visits; /* one a sample */
    GArray *run_words; /* of uint32_t */
    GArray *run_ends;  /* of uint32_t, in samples */
} lda_order;

lda_order lda_order_new(const learner *student);
void lda_order_clear(lda_order *self);

/* The run that holds the sample. */
uint32_t lda_order_run_at(const lda_order *self, size_t sample);
