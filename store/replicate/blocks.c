#include "replicate/blocks.h"

struct block_set blocks_without(const struct block_set *set, const struct block_set *removed)
{
	struct block_set rest;
	for (uint32_t chunk = 0; chunk < OBJECT_CHUNKS; chunk++)
		rest.chunks[chunk] = set->chunks[chunk] & (uint16_t)~removed->chunks[chunk];
	return rest;
}

bool blocks_are_within(const struct block_set *set, const struct block_set *larger)
{
	struct block_set rest = blocks_without(set, larger);
	return blocks_are_none(&rest);
}

void blocks_copy(uint8_t *to, const struct block_set *to_set, const uint8_t *from,
		 const struct block_set *from_set, const struct block_set *chosen)
{
	size_t to_offset = 0;
	size_t from_offset = 0;
	for (uint32_t block = 0; block < OBJECT_BLOCKS; block++) {
		bool in_to = block_set_has(to_set, block);
		bool in_from = block_set_has(from_set, block);
		if (block_set_has(chosen, block)) {
			ASSERT(in_to && in_from);
			memcpy(to + to_offset, from + from_offset, BLOCK_BYTES);
		}
		to_offset += in_to ? BLOCK_BYTES : 0;
		from_offset += in_from ? BLOCK_BYTES : 0;
	}
}
