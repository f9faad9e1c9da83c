/* Compression of a worker's updates, into the messages of packed.h. What is decoded counts as the update: it
 * is applied once, and restored to rows that lack it. Under error reset the residual is withheld until the
 * worker next edits that row, and is then part of the row and of its change. Under classic feedback the
 * worker never sees it, and it joins the row's next update. */
#pragma once

#include "ps/tables/packed.h"
#include "ps/tables/uplink.h"

/* For a worker's uplink; NULL where the configuration asks for no compression. It borrows a branch of state,
 * and keeps there the number "messages", the vector "residual" with the cells of all rows, and the codec's.
 */
ps_packer *ps_packer_new(const ps_config *config, gradlab_state *state);
void ps_packer_free(ps_packer *packer);

/* Moves the row's residual into the cache. */
void ps_packer_release(ps_uplink *uplink, uint32_t id);

/* Call the first before the rows of a clock are drafted, and the second after. */
void ps_packer_open_clock(ps_uplink *uplink);
void ps_packer_close_clock(ps_uplink *uplink);

/* Posts the parent's draft of updates, packed, and returns it as the parent will unpack it. */
GBytes *ps_packer_post(ps_uplink *uplink, ps_parent *parent, ps_header header);
