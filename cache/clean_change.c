/* A change on its way to the copies. Before it is answered, the chunks that it touched are brought
 * up to date or dropped; the SSD follows in the background. */
#include "cache/clean_state.h"

struct passage {
	struct block_request below;
	struct flight flight;
	struct clean_device *device;
	struct block_request *request;
	block_done_fn done;
};

/* The chunks that can take the write's version as their label. With two changes in flight on one,
 * either's version would vouch for blocks that the other has not brought yet. */
static uint64_t chunks_to_update(struct passage *passage, struct clean_object *object)
{
	const struct block_request *below = &passage->below;
	struct clean_device *device = passage->device;
	uint64_t chunks = passage->flight.chunks & ~passage->flight.conflicts &
			  policy_chunks(&object->policy);
	if (chunks == 0 || below->operation != BLOCK_WRITE || below->status != STATUS_OK ||
	    !device->is_enabled || object->trusted_by != device->serial ||
	    !clean_has_room(device->clean, below->data.size_bytes))
		return 0;
	return chunks;
}

static void follow_change(struct passage *passage, struct clean_object *object)
{
	const struct block_request *below = &passage->below;
	uint64_t chunks = chunks_to_update(passage, object);
	clean_drop(object, passage->flight.chunks & ~chunks, false);
	if (chunks == 0)
		return;
	IO_MARK(object->clean->io, "cache: a write updates clean data");
	struct version labels[OBJECT_CHUNKS];
	for (uint32_t chunk = 0; chunk < OBJECT_CHUNKS; chunk++)
		labels[chunk] = below->version;
	struct block_set range = block_set_range(below->first_block, below->block_count);
	clean_fill(object, &range, below->data.bytes, chunks, labels);
}

static void passed(struct block_request *below)
{
	struct passage *passage = CONTAINER_OF(below, struct passage, below);
	struct clean_device *device = passage->device;
	struct clean_cache *clean = device->clean;
	struct clean_object *object = clean_object_find(clean, device->layer->id, below->index);
	if (object != NULL && clean_works(clean))
		follow_change(passage, object);

	struct block_request *request = passage->request;
	block_done_fn done = passage->done;
	request->status = below->status;
	request->follows = below->follows;
	request->version = below->version;
	flight_end(device, &passage->flight);
	heap_free(clean->heap, passage);
	done(request);
}

void clean_change(struct clean_device *device, struct block_request *request, block_done_fn done)
{
	struct passage *passage = HEAP_NEW(device->clean->heap, struct passage);
	passage->below = *request;
	passage->device = device;
	passage->request = request;
	passage->done = done;
	passage->flight.index = request->index;
	passage->flight.is_change = true;
	if (request->operation == BLOCK_WRITE || request->operation == BLOCK_UNMAP)
		passage->flight.chunks =
			chunks_of_range(request->first_block, request->block_count);
	else
		passage->flight.chunks =
			block_set_chunks(&request->written) | block_set_chunks(&request->zeroed);
	flight_begin(device, &passage->flight);
	block_submit(device->lower, &passage->below, passed);
}
