/* Which blocks of the data are free. Pure bookkeeping: no I/O.
 *
 * A block is free, used (durable metadata refers to it), or held: taken for a write in flight, or
 * given up but still within reach of a replay or a read. Only `used` is stored.
 *
 *   free -space_place-> held -space_use-> used -space_retire-> held -space_release-> free
 *
 * A region that is wholly free or wholly used has no bitmap, so memory is at most 33 MiB for each
 * TiB of the disk's size, and usually far less (E4).
 */
#pragma once

#include "base/object.h"

#define REGION_SLOTS 512U /* a slot is an aligned run of CHUNK_BLOCKS blocks */
#define REGION_BLOCKS (REGION_SLOTS * CHUNK_BLOCKS)
#define NO_HOME 0 /* the first slot holds the label and is never given out */

struct region_bits {
	uint16_t *slots; /* NULL while count is 0 or REGION_BLOCKS */
	uint32_t count;
};

struct region {
	struct region_bits used;
	struct region_bits held;
	uint16_t empty_slot_count;
	bool unsaved;
};

struct space {
	struct heap *heap;
	struct region *regions;
	uint64_t slot_count;
	uint64_t used_count;
	uint64_t held_count;
	uint64_t empty_slot_count;
	uint64_t empty_slot_floor; /* no empty slot lies below this one */
	uint64_t free_slot_floor;  /* no slot with a free block lies below this one */
};

void space_init(struct space *space, struct heap *heap, uint64_t size_bytes);
void space_grow(struct space *space, uint64_t size_bytes);
void space_destroy(struct space *space);

uint64_t space_block_count(const struct space *space);
uint64_t space_free_count(const struct space *space);
uint64_t space_region_count(const struct space *space);
bool space_is_free(const struct space *space, uint64_t block);
bool space_is_used(const struct space *space, uint64_t block);

/* Finds homes for the `wanted` blocks of a chunk, beside those that it has if it can. That many
 * blocks must be free. Low addresses go first, because a filesystem overwrites faster than it
 * fills. */
void space_place(struct space *space, uint16_t wanted, uint64_t homes[static CHUNK_BLOCKS]);
/* From held or, in replay, from free. */
void space_use(struct space *space, uint64_t block);
void space_retire(struct space *space, uint64_t block);
void space_release(struct space *space, uint64_t block);

/* The used blocks of a region, as they are stored. Importing is false if they cannot be right. */
void space_export_region(const struct space *space, uint64_t index,
			 uint16_t slots[static REGION_SLOTS]);
bool space_import_region(struct space *space, uint64_t index,
			 const uint16_t slots[static REGION_SLOTS]);
