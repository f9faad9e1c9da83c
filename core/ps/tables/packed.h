/* Compressed updates, for tables that are all dense and of one kind. The body of a PS_PACKED message is its
 * index among the sender's, a count of numbers, those numbers, and encodings. */
#pragma once

#include "codecs/message.h"
#include "ps/protocol/config.h"
#include "ps/protocol/messages.h"
#include "ps/tables/model.h"

/* What a codec is given. The numbers in a message are the ids of its rows, except by tensors. */
typedef enum {
    PS_PACK_JOINED, /* the cells of all rows in a message, as one vector */
    PS_PACK_BY_ROW, /* each row, as a vector with state of its own */
    /* The model's tensors, with their shapes and state. Rows cut across tensors, so every parent gets the
     * same encoding, with the numbers i and n, and keeps the rows whose id is i modulo n. */
    PS_PACK_BY_TENSOR,
} ps_packing;

/* By tensors only where no row leaves before its clock, and the parents' copies take no more bytes than going
 * by rows would. */
ps_packing ps_packing_of(const ps_config *config);

message_format ps_tensor_format(const ps_config *config);

/* The rows that a message has. */
typedef struct {
    uint64_t index;
    const uint32_t *ids;
    uint32_t count;
} ps_packed_rows;

/* Unless a message goes by tensors, it has one part or a part per row. */
uint32_t ps_packed_parts(const ps_config *config, ps_packed_rows rows);
coding ps_packed_part(const ps_config *config, ps_packed_rows rows, uint32_t part, int sender);
/* The coding that is paid for, which differs where cells stand in for others. */
coding ps_billed(const ps_config *config, coding part);

/* The plain update that a PS_PACKED message stands for, or NULL if it is malformed. */
GBytes *ps_unpack(const ps_config *config, GBytes *message, double *flops);

/* The size of a packed update of rows over that of a plain one. */
double ps_packed_share(const ps_config *config);

/* What the wire carries: more than the message where its cells stand in for others. */
uint64_t ps_wire_bytes(const ps_config *config, GBytes *message);
