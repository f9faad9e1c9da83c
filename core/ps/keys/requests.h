/* Key-value requests and answers: a kv_request, or nothing in an answer, and then pairs. */
#pragma once

#include "gradlab/keys.h"
#include "net/wire.h"

typedef enum {
    KV_WRITE,
    KV_UPDATE,
    KV_REMOVE,
    KV_REMOVE_WHERE,
    KV_FIRST_ANSWERED,
    KV_UPDATE_AND_READ = KV_FIRST_ANSWERED,
    KV_READ,
    KV_CONTAINS,
    KV_READ_WHERE,
    KV_READ_TOP,
    KV_OPERATIONS
} kv_operation;

typedef struct {
    uint32_t operation;
    uint32_t function; /* its place in the program's list; GRADLAB_MOST_FUNCTIONS for none */
    uint64_t count;    /* of KV_READ_TOP */
} kv_request;

void kv_put_pair(wire_writer *writer, const gradlab_pair *pair);
/* Points into the message. False at its end, or with the reader broken if it is malformed. */
bool kv_next_pair(wire_reader *reader, gradlab_pair *pair);

int kv_server_of(const char *key, int servers);

/* Orders pairs by falling score, or by key alone when `score` is NULL. */
void kv_sort(GArray *pairs, gradlab_score *score);
