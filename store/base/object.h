/* The data model: blocks, chunks, objects, groups, versions, and a change to an object.
 * All of these sizes are part of the stored and sent formats.
 */
#pragma once

#include "base/codec.h"

#define SECTOR_BYTES 512U
#define BLOCK_BYTES 4096U
#define CHUNK_BLOCKS 16U
#define CHUNK_BYTES (CHUNK_BLOCKS * BLOCK_BYTES)
#define OBJECT_CHUNKS 64U
#define OBJECT_BLOCKS (OBJECT_CHUNKS * CHUNK_BLOCKS)
#define OBJECT_BYTES (OBJECT_BLOCKS * BLOCK_BYTES)
#define GROUP_COUNT 128U
/* A page: consecutive objects of one group, listed and settled together. */
#define PAGE_OBJECTS 64U
#define VOLUME_BYTES_MAX (64 * TIB)
#define OBJECT_INDEX_LIMIT ((uint32_t)(VOLUME_BYTES_MAX / OBJECT_BYTES))
#define PAGE_LIMIT (OBJECT_INDEX_LIMIT / GROUP_COUNT / PAGE_OBJECTS)
#define PAGE_NONE UINT32_MAX
#define ALL_CHUNKS UINT64_MAX

struct object_id {
	uint64_t layer; /* from 1, and never reused */
	uint32_t index;
};

static inline uint32_t object_group(uint32_t index)
{
	return index % GROUP_COUNT;
}

static inline uint32_t object_page(uint32_t index)
{
	return index / GROUP_COUNT / PAGE_OBJECTS;
}

static inline uint32_t object_slot(uint32_t index)
{
	return index / GROUP_COUNT % PAGE_OBJECTS;
}

static inline uint32_t object_index_at(uint32_t group, uint32_t page, uint32_t slot)
{
	return (page * PAGE_OBJECTS + slot) * GROUP_COUNT + group;
}

/* Equal versions mean equal contents (R1). */
struct version {
	uint64_t term; /* from 1 */
	uint64_t sequence;
};

/* An object or chunk that does not exist. */
#define VERSION_NONE ((struct version){0, 0})
/* An object whose metadata is damaged. Lower than every real version, and says nothing about the
 * contents: not even two of these are alike. */
#define VERSION_DAMAGED ((struct version){0, 1})

static inline bool version_equal(struct version a, struct version b)
{
	return a.term == b.term && a.sequence == b.sequence;
}

static inline bool version_below(struct version a, struct version b)
{
	return a.term != b.term ? a.term < b.term : a.sequence < b.sequence;
}

/* Some of an object's blocks. Data that goes with a set is packed in the order of its blocks. */
struct block_set {
	uint16_t chunks[OBJECT_CHUNKS]; /* bit n of chunks[c] is block 16c + n */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): this declares `block` */
#define BLOCK_SET_FOR_EACH(block, set)                                                             \
	for (uint32_t block = block_set_next(set, 0); block < OBJECT_BLOCKS;                       \
	     block = block_set_next(set, block + 1))
/* NOLINTEND(bugprone-macro-parentheses) */

static inline bool block_set_has(const struct block_set *set, uint32_t block)
{
	return (set->chunks[block / CHUNK_BLOCKS] >> (block % CHUNK_BLOCKS) & 1) != 0;
}

static inline void block_set_add(struct block_set *set, uint32_t block)
{
	set->chunks[block / CHUNK_BLOCKS] |= (uint16_t)(1U << (block % CHUNK_BLOCKS));
}

struct block_set block_set_range(uint32_t first_block, uint32_t block_count);
uint32_t block_set_count(const struct block_set *set);
/* The first block of the set from `block` on, or OBJECT_BLOCKS. */
uint32_t block_set_next(const struct block_set *set, uint32_t block);
/* A mask of the chunks that hold a block of the set; 0 for an empty set. */
uint64_t block_set_chunks(const struct block_set *set);

/* What one copy of an object holds, without its data. */
struct object_summary {
	struct version version;
	struct version chunk_versions[OBJECT_CHUNKS];
	struct block_set written;
	struct block_set unmapped;
};

/* The numbers are stored and sent. */
enum change_kind {
	CHANGE_WRITE = 1, /* `written` takes the data; `zeroed` is unmapped, hiding lower layers */
	CHANGE_ERASE =
		2, /* likewise, but `zeroed` becomes absent: for a layer with none below it */
	CHANGE_INSTALL = 3, /* the `replaced` chunks become exactly `written` and `zeroed` (R6) */
	CHANGE_REPAIR = 4,  /* `written` takes its own right contents again; no version moves */
};

/* One atomic step of an object from `follows` to `version` (R1). */
struct change {
	enum change_kind kind;
	struct object_id object;
	struct version follows;
	struct version version;
	struct block_set written;
	struct block_set zeroed;

	/* Only for CHANGE_INSTALL. Replacing all chunks at VERSION_NONE removes the object, and an
	 * object at VERSION_DAMAGED takes only an install that replaces all chunks. */
	uint64_t replaced;
	const struct version *chunk_versions; /* OBJECT_CHUNKS of them; NULL if nothing is put in */
	struct block_set lost; /* of `written`: no good copy exists, so reads must go on failing */
};

#define BLOCK_SET_ENCODED_BYTES_MAX (8 + 2 * OBJECT_CHUNKS)
#define CHANGE_ENCODED_BYTES_MAX (53 + 3 * BLOCK_SET_ENCODED_BYTES_MAX + 16 * OBJECT_CHUNKS)

bool change_is_valid(const struct change *change);

void put_version(struct writer *writer, struct version version);
struct version get_version(struct reader *reader);
void put_block_set(struct writer *writer, const struct block_set *set);
void get_block_set(struct reader *reader, struct block_set *set);
void put_change(struct writer *writer, const struct change *change);
/* Fails the reader unless the change is valid. An install's versions go to `chunk_versions`. */
void get_change(struct reader *reader, struct change *change,
		struct version chunk_versions[static OBJECT_CHUNKS]);
