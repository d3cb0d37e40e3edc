#include "cache/dirty.h"

#include "journal/journal.h"

#include <stdlib.h>

#define PIECE_BLOCKS_MAX (4 * CHUNK_BLOCKS)

struct generation *generation_new(struct heap *heap, uint32_t slot)
{
	struct generation *generation = HEAP_NEW(heap, struct generation);
	generation->slot = slot;
	table_init(&generation->objects, heap);
	return generation;
}

void generation_free(struct generation *generation)
{
	if (generation == NULL)
		return;
	struct heap *heap = generation->objects.heap;
	ASSERT(generation->writer_count == 0 && generation->reader_count == 0);
	TABLE_FOR_EACH (object, &generation->objects, struct dirty_object, entry)
		heap_free(heap, object);
	table_destroy(&generation->objects);
	heap_free(heap, generation);
}

bool generation_is_empty(const struct generation *generation)
{
	return generation == NULL || generation->objects.count == 0;
}

struct dirty_object *generation_find(const struct generation *generation, uint32_t index)
{
	if (generation == NULL)
		return NULL;
	return TABLE_FIND(&generation->objects, TABLE_KEY(0, index), struct dirty_object, entry);
}

struct dirty_object *generation_add(struct generation *generation, uint32_t index,
				    const struct block_set *written, const struct block_set *zeroed)
{
	struct dirty_object *object = generation_find(generation, index);
	if (object == NULL) {
		object = HEAP_NEW(generation->objects.heap, struct dirty_object);
		object->index = index;
		table_insert(&generation->objects, &object->entry, TABLE_KEY(0, index));
	}
	BIT_FOR_EACH (i, block_set_chunks(written) | block_set_chunks(zeroed)) {
		uint16_t *was_written = &object->written.chunks[i];
		uint16_t *was_zeroed = &object->zeroed.chunks[i];
		generation->block_count -= bit_count(*was_written);
		*was_written = (*was_written | written->chunks[i]) & ~zeroed->chunks[i];
		*was_zeroed = (*was_zeroed | zeroed->chunks[i]) & ~written->chunks[i];
		generation->block_count += bit_count(*was_written);
	}
	return object;
}

uint32_t generation_seek(const struct generation *generation, uint32_t index, uint32_t limit)
{
	if (generation_is_empty(generation))
		return limit;
	if (index < limit && generation_find(generation, index) != NULL)
		return index;
	TABLE_FOR_EACH (object, &generation->objects, struct dirty_object, entry)
		if (object->index >= index && object->index < limit)
			limit = object->index;
	return limit;
}

static int compare_indexes(const void *a, const void *b)
{
	uint32_t first = (*(struct dirty_object *const *)a)->index;
	uint32_t second = (*(struct dirty_object *const *)b)->index;
	return (first > second) - (first < second);
}

struct dirty_object **generation_sorted(const struct generation *generation)
{
	const struct table *objects = &generation->objects;
	struct dirty_object **sorted =
		HEAP_NEW_ARRAY(objects->heap, struct dirty_object *, objects->count);
	size_t count = 0;

	TABLE_FOR_EACH (object, objects, struct dirty_object, entry)
		sorted[count++] = object;
	qsort(sorted, count, sizeof(struct dirty_object *), compare_indexes);
	return sorted;
}

/* Blocks outside whole chunks stay within a journal record, so that the copies overwrite them in
 * place and do not scatter them. */
bool dirty_next_piece(const struct dirty_object *object, uint32_t *chunk, struct dirty_piece *piece)
{
	uint32_t block_count = 0;
	uint32_t loose_count = 0;

	*piece = (struct dirty_piece){{{0}}, {{0}}};
	for (; *chunk < OBJECT_CHUNKS; ++*chunk) {
		uint32_t count = bit_count(object->written.chunks[*chunk]);
		block_count += count;
		loose_count += count % CHUNK_BLOCKS;
		if (block_count > PIECE_BLOCKS_MAX || loose_count > JOURNAL_RECORD_BLOCKS_MAX)
			break;
		piece->written.chunks[*chunk] = object->written.chunks[*chunk];
		piece->zeroed.chunks[*chunk] = object->zeroed.chunks[*chunk];
	}
	return (block_set_chunks(&piece->written) | block_set_chunks(&piece->zeroed)) != 0;
}
