/* An update that goes from one sender to one receiver, through a codec and with error feedback. The sender
 * runs all of the codec's phases alone, and the message has their encodings one after the other. */
#pragma once

#include "codecs/coding.h"
#include "model/tensors.h"
#include "net/wire.h"

/* The same at both ends. */
typedef struct {
    compression how;            /* resolved */
    const tensor_list *tensors; /* borrowed */
    size_t stand_in_cells; /* if not 0, messages are as long as for this many floats, and carry nothing */
    uint64_t seed;
} message_format;

/* What the wire carries for one update. It is also what is written, unless the cells stand in for others. */
size_t message_wire_bytes(const message_format *format);

/* Appends the encoding of `update`, which has the model's cells and is used as working space, and returns the
 * flops. `state` is a branch that the sender keeps for this alone; it stays empty if neither the codec nor
 * the feedback remembers anything. `index` differs from call to call, and seeds the codec. */
double message_write(const message_format *format, gradlab_state *state, int sender, uint64_t index,
                     void *update, wire_writer *message);

/* As exchange_release does. */
double message_release(const message_format *format, gradlab_state *state, double scale, void *parameters);

/* Takes an encoding from the reader, does sum += weight * update, and returns the flops. `index` is the one
 * that the sender used. A message that is too short adds nothing and leaves the reader broken.
 *
 * `of_sender` may be NULL, except under EF21. There it is a branch that the receiver keeps for this sender,
 * and every message must be read, in order, if only with a weight of 0. */
double message_add(const message_format *format, gradlab_state *of_sender, uint64_t index,
                   wire_reader *message, double weight, void *sum);

/* 1 - |decoded - x|^2 / |x|^2, measured on normal noise x. It is what a codec usually delivers, where its
 * distortion gives the worst case. */
double message_share_delivered(const message_format *format);

/* Messages of one coding, for callers that choose the cells and keep the feedback's memory themselves. */
size_t message_part_bytes(const coding *code);
void message_part_write(const coding *code, void *update, void *memory, wire_writer *message);
double message_part_write_flops(const coding *code);
void message_part_add(const coding *code, const uint8_t *encoded, void *receiver_memory, double weight,
                      void *sum);
double message_part_add_flops(const coding *code);
