/* Going through every object of one layer of the SSD, to index it or to remove it.
 *
 * Context: the event loop only. `done` never runs inside the call.
 * Failure: it goes on as far as it can, and `status` is the first that went wrong.
 */
#pragma once

#include "cache/dirty.h"
#include "engine/engine.h"

struct walk;
typedef void (*walk_done_fn)(struct walk *walk);

struct walk {
	enum status status; /* result */

	/* private */
	struct heap *heap;
	struct engine *engine;
	struct generation *generation;
	struct engine_list list;
	uint32_t pending_count;
	uint32_t object_count; /* in the group at hand */
	walk_done_fn done;
};

/* Adds the layer's objects to `generation`. STATUS_CORRUPT if one is damaged or missing. */
void walk_to_index(struct walk *walk, struct engine *engine, uint64_t layer,
		   struct generation *generation, walk_done_fn done);
void walk_to_remove(struct walk *walk, struct heap *heap, struct engine *engine, uint64_t layer,
		    walk_done_fn done);
