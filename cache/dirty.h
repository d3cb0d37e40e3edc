/* Dirty data: generations of changes on the SSD, and what memory knows of each.
 *
 * A dirty volume has a header object on the SSD, which proves that the SSD knows its mark (C1), and
 * at most two generations: the open one, and the frozen one before it. Each is a layer of the SSD's
 * engine, named by the mark and one of four slots that are used in turn, so the layers alone say
 * which is the older.
 */
#pragma once

#include "base/object.h"
#include "base/table.h"

#define DIRTY_SLOT_COUNT 4
#define DIRTY_HEADER_SLOT 4
#define DIRTY_ID_MASK ((1ULL << 60) - 1)
#define DIRTY_TERM 1 /* of every version in these layers */

static inline uint64_t dirty_layer(uint64_t dirty_id, uint32_t slot)
{
	return 1ULL << 63 | dirty_id << 3 | slot;
}

/* 0 for a layer of clean data. */
static inline uint64_t dirty_id_of_layer(uint64_t layer)
{
	return layer >> 63 != 0 ? layer >> 3 & DIRTY_ID_MASK : 0;
}

/* It shows a change from the moment that the change is submitted to the SSD. */
struct dirty_object {
	struct table_link entry;
	uint32_t index;
	uint32_t early_count; /* changes that are acknowledged and not yet on the SSD */
	struct version version;
	struct block_set written;
	struct block_set zeroed;
};

struct generation {
	uint32_t slot;
	struct table objects;
	uint64_t block_count;
	uint64_t since_ms;     /* its first change */
	uint32_t writer_count; /* changes in flight */
	uint32_t reader_count;
	bool is_resent; /* its staging layer is from an earlier term, so the fold does not rely on that */
	bool is_promised; /* some change in it has been acknowledged, or may have been */
};

struct generation *generation_new(struct heap *heap, uint32_t slot);
/* Accepts NULL, as do the next two. */
void generation_free(struct generation *generation);
bool generation_is_empty(const struct generation *generation);
struct dirty_object *generation_find(const struct generation *generation, uint32_t index);
struct dirty_object *generation_add(struct generation *generation, uint32_t index,
				    const struct block_set *written,
				    const struct block_set *zeroed);
/* The lowest index from `index` on that it has an object at, or `limit` if that is lower. */
uint32_t generation_seek(const struct generation *generation, uint32_t index, uint32_t limit);
/* Its objects by index, for the caller to free. */
struct dirty_object **generation_sorted(const struct generation *generation);

/* As much of an object as is destaged in one change. */
struct dirty_piece {
	struct block_set written;
	struct block_set zeroed;
};

/* The piece that starts at `*chunk`, which moves past it. False if nothing is left. */
bool dirty_next_piece(const struct dirty_object *object, uint32_t *chunk,
		      struct dirty_piece *piece);
