#include "tests/sim/engine/model.h"

static struct model_state *append(struct sim *sim, struct model_object *object)
{
	object->states = HEAP_RESIZE_ARRAY(&sim->heap, object->states, struct model_state *,
					   object->count + 1);
	object->states[object->count] = HEAP_NEW(&sim->heap, struct model_state);
	return object->states[object->count++];
}

void model_init(struct sim *sim, struct model_object *object, struct object_id id)
{
	*object = (struct model_object){.id = id};
	append(sim, object);
}

static void change_chunk(struct model_state *state, const struct change *change, uint32_t chunk)
{
	struct object_summary *summary = &state->summary;
	uint16_t written = change->written.chunks[chunk];
	uint16_t zeroed = change->zeroed.chunks[chunk];
	uint16_t touched = (change->replaced >> chunk & 1) != 0 ? UINT16_MAX : written | zeroed;

	summary->written.chunks[chunk] = (summary->written.chunks[chunk] & ~touched) | written;
	summary->unmapped.chunks[chunk] = (summary->unmapped.chunks[chunk] & ~touched) |
					  (change->kind == CHANGE_ERASE ? 0 : zeroed);
	state->lost.chunks[chunk] =
		(state->lost.chunks[chunk] & ~touched) | change->lost.chunks[chunk];
	BIT_FOR_EACH (bit, touched)
		state->writes[chunk * CHUNK_BLOCKS + bit] = 0;

	if ((summary->written.chunks[chunk] | summary->unmapped.chunks[chunk]) == 0)
		summary->chunk_versions[chunk] = VERSION_NONE;
	else if (change->kind == CHANGE_INSTALL)
		summary->chunk_versions[chunk] = change->chunk_versions[chunk];
	else
		summary->chunk_versions[chunk] = change->version;
}

uint32_t model_push(struct sim *sim, struct model_object *object, const struct change *change,
		    uint32_t write)
{
	const struct model_state *before = model_newest(object);
	struct model_state *state = append(sim, object);
	*state = *before;
	state->durable_tick = 0;
	state->summary.version = change->version;
	BIT_FOR_EACH (chunk, change->replaced | block_set_chunks(&change->written) |
				     block_set_chunks(&change->zeroed))
		change_chunk(state, change, (uint32_t)chunk);
	BLOCK_SET_FOR_EACH (block, &change->written)
		state->writes[block] = write;
	return object->count - 1;
}

void model_truncate(struct sim *sim, struct model_object *object, uint32_t count)
{
	while (object->count > count)
		heap_free(&sim->heap, object->states[--object->count]);
}

void model_raise_floor(struct model_object *object, uint32_t index, uint64_t tick)
{
	while (object->floor < index)
		object->states[++object->floor]->durable_tick = tick;
}

uint32_t model_find(const struct model_object *object, uint32_t first, struct version version)
{
	while (first < object->count &&
	       !version_equal(object->states[first]->summary.version, version))
		first++;
	return first;
}

void model_fill(const struct model_state *state, const struct block_set *blocks, uint8_t *data)
{
	BLOCK_SET_FOR_EACH (block, blocks) {
		stamp_fill(data, stamp_of(state->writes[block], block * BLOCK_SECTORS),
			   BLOCK_SECTORS);
		data += BLOCK_BYTES;
	}
}

uint32_t model_compare(const struct model_state *state, const struct block_set *blocks,
		       const struct block_set *bad, const uint8_t *data)
{
	BLOCK_SET_FOR_EACH (block, blocks) {
		uint32_t write = block_set_has(bad, block) ? 0 : state->writes[block];
		for (uint32_t i = 0; i < BLOCK_SECTORS; i++, data += SECTOR_BYTES)
			if (stamp_read(data) !=
			    (write == 0 ? 0 : stamp_of(write, block * BLOCK_SECTORS + i)))
				return block;
	}
	return OBJECT_BLOCKS;
}
