/* The blocks that await a checkpoint. */
#include "engine/internal.h"

static struct table_key key_of(const struct object *object, uint32_t block)
{
	return TABLE_KEY(object->id.layer, (uint64_t)object->id.index * OBJECT_BLOCKS + block);
}

static uint16_t bit_of(uint32_t block)
{
	return (uint16_t)(1U << (block % CHUNK_BLOCKS));
}

struct staged *staged_find(const struct engine *engine, const struct object *object, uint32_t block)
{
	const struct chunk *chunk = object->chunks[block / CHUNK_BLOCKS];
	if (chunk == NULL || (chunk->staged & bit_of(block)) == 0)
		return NULL;
	return TABLE_FIND(&engine->staged, key_of(object, block), struct staged, entry);
}

void staged_set_copy(struct engine *engine, struct staged *staged, struct buffer *copy)
{
	engine->copy_bytes += copy != NULL ? BLOCK_BYTES : 0;
	engine->copy_bytes -= staged->copy != NULL ? BLOCK_BYTES : 0;
	buffer_release(staged->copy);
	staged->copy = copy;
}

void staged_add(struct engine *engine, struct object *object, uint32_t block, const uint8_t *data,
		uint64_t journal_offset_bytes)
{
	struct staged *staged = staged_find(engine, object, block);

	if (staged == NULL || staged->frozen) {
		if (staged != NULL)
			staged_unlink(engine, staged);
		staged = HEAP_NEW(engine->heap, struct staged);
		staged->object = object;
		staged->block = block;
		table_insert(&engine->staged, &staged->entry, key_of(object, block));
		object->chunks[block / CHUNK_BLOCKS]->staged |= bit_of(block);
		engine->open.pinned_bytes += sizeof(*staged);
	}
	staged->journal_offset_bytes = journal_offset_bytes;
	if (staged->copy == NULL && engine->copy_bytes < engine->copy_bytes_max)
		staged_set_copy(engine, staged, buffer_new(engine->heap, BLOCK_BYTES));
	if (staged->copy != NULL)
		memcpy(staged->copy->bytes, data, BLOCK_BYTES);
}

void staged_unlink(struct engine *engine, struct staged *staged)
{
	staged->object->chunks[staged->block / CHUNK_BLOCKS]->staged &= ~bit_of(staged->block);
	table_remove(&engine->staged, &staged->entry);
	staged->object = NULL;
	if (!staged->frozen)
		staged_free(engine, staged);
}

void staged_free(struct engine *engine, struct staged *staged)
{
	staged_set_copy(engine, staged, NULL);
	heap_free(engine->heap, staged);
}
