#include "base/object.h"

struct block_set block_set_range(uint32_t first_block, uint32_t block_count)
{
	ASSERT(first_block <= OBJECT_BLOCKS && block_count <= OBJECT_BLOCKS - first_block);
	struct block_set set = {{0}};
	while (block_count > 0) {
		uint32_t offset = first_block % CHUNK_BLOCKS;
		uint32_t count = (uint32_t)min_u64(block_count, CHUNK_BLOCKS - offset);
		set.chunks[first_block / CHUNK_BLOCKS] = (uint16_t)(((1U << count) - 1) << offset);
		first_block += count;
		block_count -= count;
	}
	return set;
}

/* Most sets hold one block, so these skip four empty chunks at a time. */
static bool four_are_empty(const struct block_set *set, uint32_t chunk)
{
	uint64_t word;
	memcpy(&word, &set->chunks[chunk], sizeof(word));
	return word == 0;
}

uint64_t block_set_chunks(const struct block_set *set)
{
	uint64_t mask = 0;
	for (uint32_t first = 0; first < OBJECT_CHUNKS; first += 4) {
		if (four_are_empty(set, first))
			continue;
		for (uint32_t chunk = first; chunk < first + 4; chunk++)
			mask |= (uint64_t)(set->chunks[chunk] != 0) << chunk;
	}
	return mask;
}

uint32_t block_set_count(const struct block_set *set)
{
	uint32_t count = 0;
	BIT_FOR_EACH (chunk, block_set_chunks(set))
		count += bit_count(set->chunks[chunk]);
	return count;
}

uint32_t block_set_next(const struct block_set *set, uint32_t block)
{
	while (block < OBJECT_BLOCKS) {
		uint32_t chunk = block / CHUNK_BLOCKS;
		uint32_t rest = (uint32_t)set->chunks[chunk] >> (block % CHUNK_BLOCKS);
		if (rest != 0)
			return block + (uint32_t)__builtin_ctz(rest);
		block = (chunk + (chunk % 4 == 0 && four_are_empty(set, chunk) ? 4 : 1)) *
			CHUNK_BLOCKS;
	}
	return OBJECT_BLOCKS;
}

static bool install_is_valid(const struct change *change, uint64_t filled_chunks)
{
	if ((filled_chunks & ~change->replaced) != 0)
		return false;
	if (change->version.term == 0)
		return version_equal(change->version, VERSION_NONE) && filled_chunks == 0 &&
		       change->replaced == ALL_CHUNKS;
	if (filled_chunks != 0 && change->chunk_versions == NULL)
		return false;
	BIT_FOR_EACH (chunk, filled_chunks)
		if (change->chunk_versions[chunk].term == 0)
			return false;
	return true;
}

bool change_is_valid(const struct change *change)
{
	uint64_t written_chunks = block_set_chunks(&change->written);
	uint64_t zeroed_chunks = block_set_chunks(&change->zeroed);
	uint64_t lost_chunks = block_set_chunks(&change->lost);

	if (change->object.layer == 0 || change->object.index >= OBJECT_INDEX_LIMIT)
		return false;
	BIT_FOR_EACH (chunk, zeroed_chunks | lost_chunks)
		if ((change->written.chunks[chunk] & change->zeroed.chunks[chunk]) != 0 ||
		    (change->lost.chunks[chunk] & ~change->written.chunks[chunk]) != 0)
			return false;
	if (change->kind == CHANGE_INSTALL)
		return install_is_valid(change, written_chunks | zeroed_chunks);
	if (change->replaced != 0 || lost_chunks != 0 || change->version.term == 0)
		return false;
	if (change->kind == CHANGE_REPAIR)
		return zeroed_chunks == 0 && version_equal(change->follows, change->version);
	return (change->kind == CHANGE_WRITE || change->kind == CHANGE_ERASE) &&
	       version_below(change->follows, change->version);
}

void put_version(struct writer *writer, struct version version)
{
	put_u64(writer, version.term);
	put_u64(writer, version.sequence);
}

struct version get_version(struct reader *reader)
{
	struct version version = {.term = get_u64(reader)};
	version.sequence = get_u64(reader);
	return version;
}

void put_block_set(struct writer *writer, const struct block_set *set)
{
	uint64_t chunks = block_set_chunks(set);
	put_u64(writer, chunks);
	BIT_FOR_EACH (chunk, chunks)
		put_u16(writer, set->chunks[chunk]);
}

void get_block_set(struct reader *reader, struct block_set *set)
{
	*set = (struct block_set){{0}};
	BIT_FOR_EACH (chunk, get_u64(reader))
		set->chunks[chunk] = get_u16(reader);
}

static uint64_t filled_chunks_of(const struct change *change)
{
	return block_set_chunks(&change->written) | block_set_chunks(&change->zeroed);
}

void put_change(struct writer *writer, const struct change *change)
{
	put_u8(writer, (uint8_t)change->kind);
	put_u64(writer, change->object.layer);
	put_u32(writer, change->object.index);
	put_version(writer, change->follows);
	put_version(writer, change->version);
	put_block_set(writer, &change->written);
	put_block_set(writer, &change->zeroed);
	if (change->kind != CHANGE_INSTALL)
		return;
	put_u64(writer, change->replaced);
	put_block_set(writer, &change->lost);
	BIT_FOR_EACH (chunk, filled_chunks_of(change))
		put_version(writer, change->chunk_versions[chunk]);
}

void get_change(struct reader *reader, struct change *change,
		struct version chunk_versions[static OBJECT_CHUNKS])
{
	*change = (struct change){.kind = (enum change_kind)get_u8(reader)};
	change->object.layer = get_u64(reader);
	change->object.index = get_u32(reader);
	change->follows = get_version(reader);
	change->version = get_version(reader);
	get_block_set(reader, &change->written);
	get_block_set(reader, &change->zeroed);
	if (change->kind == CHANGE_INSTALL) {
		change->replaced = get_u64(reader);
		get_block_set(reader, &change->lost);
		memset(chunk_versions, 0, OBJECT_CHUNKS * sizeof(*chunk_versions));
		BIT_FOR_EACH (chunk, filled_chunks_of(change))
			chunk_versions[chunk] = get_version(reader);
		change->chunk_versions = chunk_versions;
	}
	if (!change_is_valid(change))
		reader->failed = true;
}
