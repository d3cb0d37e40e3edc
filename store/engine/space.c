#include "engine/space.h"

#define FULL_SLOT UINT16_MAX
#define FIRST_SLOT 1

static uint16_t bits_slot(const struct region_bits *bits, uint64_t slot)
{
	if (bits->slots == NULL)
		return bits->count == 0 ? 0 : FULL_SLOT;
	return bits->slots[slot % REGION_SLOTS];
}

static void bits_store(struct heap *heap, struct region_bits *bits, uint64_t slot, uint16_t value)
{
	if (bits->slots == NULL) {
		bits->slots = HEAP_NEW_ARRAY(heap, uint16_t, REGION_SLOTS);
		if (bits->count != 0)
			memset(bits->slots, 0xff, REGION_SLOTS * sizeof(uint16_t));
	}
	bits->count += bit_count(value) - bit_count(bits->slots[slot % REGION_SLOTS]);
	bits->slots[slot % REGION_SLOTS] = value;
	if (bits->count == 0 || bits->count == REGION_BLOCKS) {
		heap_free(heap, bits->slots);
		bits->slots = NULL;
	}
}

static struct region *region_of(const struct space *space, uint64_t slot)
{
	ASSERT(slot >= FIRST_SLOT && slot < space->slot_count);
	return &space->regions[slot / REGION_SLOTS];
}

static uint16_t taken_in(const struct space *space, uint64_t slot)
{
	const struct region *region = region_of(space, slot);
	return bits_slot(&region->used, slot) | bits_slot(&region->held, slot);
}

static uint16_t bit_of(uint64_t block)
{
	return (uint16_t)(1U << (block % CHUNK_BLOCKS));
}

/* The one place that changes a slot, and so keeps every count. */
static void set_slot(struct space *space, uint64_t slot, uint16_t used, uint16_t held)
{
	struct region *region = region_of(space, slot);
	uint16_t old_used = bits_slot(&region->used, slot);
	uint16_t old_held = bits_slot(&region->held, slot);
	int emptied = ((used | held) == 0) - ((old_used | old_held) == 0);

	ASSERT((used & held) == 0);
	if (used != old_used) {
		space->used_count -= region->used.count;
		bits_store(space->heap, &region->used, slot, used);
		space->used_count += region->used.count;
		region->unsaved = true;
	}
	if (held != old_held) {
		space->held_count -= region->held.count;
		bits_store(space->heap, &region->held, slot, held);
		space->held_count += region->held.count;
	}
	region->empty_slot_count += emptied;
	space->empty_slot_count += (uint64_t)emptied;
	if (emptied > 0)
		space->empty_slot_floor = min_u64(space->empty_slot_floor, slot);
	if (((old_used | old_held) & ~(used | held)) != 0)
		space->free_slot_floor = min_u64(space->free_slot_floor, slot);
}

enum block_state {
	BLOCK_FREE,
	BLOCK_HELD,
	BLOCK_USED
};

static enum block_state state_of(const struct space *space, uint64_t block)
{
	uint64_t slot = block / CHUNK_BLOCKS;
	const struct region *region = region_of(space, slot);
	if ((bits_slot(&region->used, slot) & bit_of(block)) != 0)
		return BLOCK_USED;
	return (bits_slot(&region->held, slot) & bit_of(block)) != 0 ? BLOCK_HELD : BLOCK_FREE;
}

static void set_state(struct space *space, uint64_t block, enum block_state state)
{
	uint64_t slot = block / CHUNK_BLOCKS;
	const struct region *region = region_of(space, slot);
	uint16_t bit = bit_of(block);
	set_slot(space, slot,
		 (bits_slot(&region->used, slot) & ~bit) | (state == BLOCK_USED ? bit : 0),
		 (bits_slot(&region->held, slot) & ~bit) | (state == BLOCK_HELD ? bit : 0));
}

void space_init(struct space *space, struct heap *heap, uint64_t size_bytes)
{
	*space = (struct space){
		.heap = heap, .empty_slot_floor = FIRST_SLOT, .free_slot_floor = FIRST_SLOT};
	space_grow(space, size_bytes);
}

void space_grow(struct space *space, uint64_t size_bytes)
{
	uint64_t old_region_count = space_region_count(space);
	uint64_t slot = max_u64(space->slot_count, FIRST_SLOT);

	ASSERT(size_bytes / CHUNK_BYTES >= slot);
	space->slot_count = size_bytes / CHUNK_BYTES;
	space->regions = HEAP_RESIZE_ARRAY(space->heap, space->regions, struct region,
					   space_region_count(space));
	memset(space->regions + old_region_count, 0,
	       (space_region_count(space) - old_region_count) * sizeof(struct region));
	while (slot < space->slot_count) {
		uint64_t count =
			min_u64(REGION_SLOTS - slot % REGION_SLOTS, space->slot_count - slot);
		region_of(space, slot)->empty_slot_count += count;
		space->empty_slot_count += count;
		slot += count;
	}
}

void space_destroy(struct space *space)
{
	if (space->regions == NULL)
		return;
	for (uint64_t i = 0; i < space_region_count(space); i++) {
		heap_free(space->heap, space->regions[i].used.slots);
		heap_free(space->heap, space->regions[i].held.slots);
	}
	heap_free(space->heap, space->regions);
	*space = (struct space){0};
}

uint64_t space_block_count(const struct space *space)
{
	return (space->slot_count - FIRST_SLOT) * CHUNK_BLOCKS;
}

uint64_t space_free_count(const struct space *space)
{
	return space_block_count(space) - space->used_count - space->held_count;
}

uint64_t space_region_count(const struct space *space)
{
	return divide_up(space->slot_count, REGION_SLOTS);
}

static bool is_inside(const struct space *space, uint64_t block)
{
	return block / CHUNK_BLOCKS >= FIRST_SLOT && block / CHUNK_BLOCKS < space->slot_count;
}

bool space_is_free(const struct space *space, uint64_t block)
{
	return is_inside(space, block) && state_of(space, block) == BLOCK_FREE;
}

bool space_is_used(const struct space *space, uint64_t block)
{
	return is_inside(space, block) && state_of(space, block) == BLOCK_USED;
}

static uint64_t next_region_slot(uint64_t slot)
{
	return round_down(slot, REGION_SLOTS) + REGION_SLOTS;
}

static uint64_t lowest_empty_slot(struct space *space)
{
	uint64_t slot = space->empty_slot_floor;
	while (taken_in(space, slot) != 0)
		slot = region_of(space, slot)->empty_slot_count == 0 ? next_region_slot(slot)
								     : slot + 1;
	space->empty_slot_floor = slot;
	return slot;
}

static uint64_t lowest_free_block(struct space *space)
{
	uint64_t slot = space->free_slot_floor;
	while (taken_in(space, slot) == FULL_SLOT) {
		const struct region *region = region_of(space, slot);
		bool full = region->used.count + region->held.count == REGION_BLOCKS;
		slot = full ? next_region_slot(slot) : slot + 1;
	}
	space->free_slot_floor = slot;
	return slot * CHUNK_BLOCKS + (uint64_t)__builtin_ctz(~(uint32_t)taken_in(space, slot));
}

/* The slot in which the chunk would lie in order, or 0. A partial chunk starts a slot of its own
 * only while empty ones are plenty: whole chunks need the rest. */
static uint64_t preferred_slot(struct space *space, uint16_t wanted, const uint64_t *homes)
{
	for (uint32_t i = 0; i < CHUNK_BLOCKS; i++)
		if (homes[i] != NO_HOME && homes[i] % CHUNK_BLOCKS == i)
			return homes[i] / CHUNK_BLOCKS;
	uint64_t kept_count = wanted == FULL_SLOT ? 0 : space->slot_count / 4;
	return space->empty_slot_count > kept_count ? lowest_empty_slot(space) : 0;
}

void space_place(struct space *space, uint16_t wanted, uint64_t homes[static CHUNK_BLOCKS])
{
	ASSERT(bit_count(wanted) <= space_free_count(space));
	if (wanted == 0)
		return;

	uint64_t slot = preferred_slot(space, wanted, homes);
	uint16_t in_order = slot == 0 ? 0 : wanted & ~taken_in(space, slot);
	if (in_order != 0) {
		const struct region *region = region_of(space, slot);
		set_slot(space, slot, bits_slot(&region->used, slot),
			 bits_slot(&region->held, slot) | in_order);
	}
	BIT_FOR_EACH (i, in_order)
		homes[i] = slot * CHUNK_BLOCKS + i;
	BIT_FOR_EACH (i, (uint16_t)(wanted & ~in_order)) {
		homes[i] = lowest_free_block(space);
		set_state(space, homes[i], BLOCK_HELD);
	}
}

void space_use(struct space *space, uint64_t block)
{
	ASSERT(state_of(space, block) != BLOCK_USED);
	set_state(space, block, BLOCK_USED);
}

void space_retire(struct space *space, uint64_t block)
{
	ASSERT(state_of(space, block) == BLOCK_USED);
	set_state(space, block, BLOCK_HELD);
}

void space_release(struct space *space, uint64_t block)
{
	ASSERT(state_of(space, block) == BLOCK_HELD);
	set_state(space, block, BLOCK_FREE);
}

void space_export_region(const struct space *space, uint64_t index,
			 uint16_t slots[static REGION_SLOTS])
{
	for (uint32_t i = 0; i < REGION_SLOTS; i++)
		slots[i] = bits_slot(&space->regions[index].used, i);
}

bool space_import_region(struct space *space, uint64_t index,
			 const uint16_t slots[static REGION_SLOTS])
{
	if (index >= space_region_count(space))
		return false;
	for (uint32_t i = 0; i < REGION_SLOTS; i++) {
		uint64_t slot = index * REGION_SLOTS + i;
		if (slots[i] == 0)
			continue;
		if (!is_inside(space, slot * CHUNK_BLOCKS))
			return false;
		set_slot(space, slot, slots[i], 0);
	}
	space->regions[index].unsaved = false;
	return true;
}
