/* Compression of a worker's updates, into the messages of packed.h. What is decoded counts as the update: it
 * is applied once, and restored to rows that lack it. Under error reset the residual is withheld until the
 * worker next edits that row, and is then part of the row and of its change. Under classic feedback the
 * worker never sees it, and it joins the row's next update. */
#pragma once

#include "ps/tables/packed.h"
#include "ps/tables/uplink.h"

/* NULL where the configuration asks for no compression. */
ps_packer *ps_packer_new(const ps_config *config);
void ps_packer_free(ps_packer *packer);

/* All that the packer remembers. Either may be given NULL, and a reader with something else is ignored. */
void ps_packer_save(const ps_packer *packer, wire_writer *memory);
void ps_packer_load(ps_packer *packer, wire_reader memory);

/* Moves the row's residual into the cache. */
void ps_packer_release(ps_uplink *uplink, uint32_t id);

/* Call the first before the rows of a clock are drafted, and the second after. */
void ps_packer_open_clock(ps_uplink *uplink);
void ps_packer_close_clock(ps_uplink *uplink);

/* Posts the parent's draft of updates, packed, and returns it as the parent will unpack it. */
GBytes *ps_packer_post(ps_uplink *uplink, ps_parent *parent, ps_header header);
