/* Compression of a worker's updates, for tables that are all dense. The cells of a message are encoded as one
 * vector. What is decoded counts as the update: it is applied once, and restored to rows that lack it. The
 * residual is withheld until the worker next edits that row, and is then part of the row and of its change.
 */
#pragma once

#include "ps/tables/uplink.h"

/* NULL where the configuration asks for no compression. */
ps_packer *ps_packer_new(const ps_config *config);
void ps_packer_free(ps_packer *packer);

/* All that the packer remembers. Either may be given NULL, and a reader with something else is ignored. */
void ps_packer_save(const ps_packer *packer, wire_writer *memory);
void ps_packer_load(ps_packer *packer, wire_reader memory);

/* Moves the row's residual into the cache. */
void ps_packer_release(ps_uplink *uplink, uint32_t id);

/* Posts the parent's draft of updates, packed, and returns it as the parent will unpack it. */
GBytes *ps_packer_post(ps_uplink *uplink, ps_parent *parent, ps_header header);

/* The plain update that a PS_PACKED message stands for, or NULL if it is malformed. */
GBytes *ps_unpack(const ps_config *config, GBytes *message, double *flops);

/* The size of a packed update over that of a plain one. */
double ps_packed_share(const ps_config *config);

/* What the wire carries: more than the message where its cells stand in for others. */
uint64_t ps_wire_bytes(const ps_config *config, GBytes *message);
