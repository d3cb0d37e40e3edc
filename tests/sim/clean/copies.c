#include "tests/sim/clean/reader.h"
#include "tests/sim/stamp.h"

/* A request takes effect at one moment, and is answered at a later one. */
struct errand {
	struct list link;
	struct reader_world *world;
	struct block_request *request;
	block_done_fn done;
	struct sim_event event;
	struct notice notice;
	bool has_happened;
	struct model_object before;
};

static struct block_set range_of(const struct block_request *request)
{
	return block_set_range(request->first_block, request->block_count);
}

/* `write` 0 erases. */
static void set_blocks(struct model_object *object, const struct block_set *blocks, uint32_t write)
{
	BLOCK_SET_FOR_EACH (block, blocks)
		object->writes[block] = write;
	BIT_FOR_EACH (chunk, block_set_chunks(blocks)) {
		bool is_empty = bytes_are_zero(&object->writes[chunk * CHUNK_BLOCKS],
					       CHUNK_BLOCKS * sizeof(object->writes[0]));
		object->chunk_versions[chunk] = is_empty ? VERSION_NONE : object->version;
	}
}

static struct model_object *next_version(struct reader_world *world, uint32_t index)
{
	world->last_version.sequence++;
	world->objects[index].version = world->last_version;
	return &world->objects[index];
}

void copies_write(struct reader_world *world, uint32_t index, uint32_t first_block,
		  uint32_t block_count)
{
	struct block_set range = block_set_range(first_block, block_count);
	set_blocks(next_version(world, index), &range, ++world->write_count);
}

static void change(struct reader_world *world, struct block_request *request)
{
	request->follows = world->objects[request->index].version;
	struct model_object *object = next_version(world, request->index);
	struct block_set blocks =
		request->operation == BLOCK_FOLD ? request->written : range_of(request);
	uint32_t write = 0;
	if (request->operation == BLOCK_WRITE)
		write = stamp_write(stamp_read(request->data.bytes));
	else if (request->operation == BLOCK_FOLD)
		write = ++world->write_count;
	set_blocks(object, &blocks, write);
}

static void look(struct reader_world *world, struct block_request *request)
{
	static const struct model_object beyond;
	const struct model_object *object =
		request->index < READER_OBJECTS ? &world->objects[request->index] : &beyond;
	request->version = object->version;
	if (request->summary != NULL) {
		*request->summary = (struct object_summary){.version = object->version};
		memcpy(request->summary->chunk_versions, object->chunk_versions,
		       sizeof(object->chunk_versions));
	}
	if (request->operation != BLOCK_READ || request->status != STATUS_OK)
		return;
	world->fetched_blocks += request->block_count;
	request->data = slice_new(io_heap(world->io), (size_t)request->block_count * BLOCK_BYTES);
	memset(request->data.bytes, 0, request->data.size_bytes);
	for (uint32_t i = 0; i < request->block_count; i++) {
		uint32_t block = request->first_block + i;
		if (object->writes[block] != 0)
			stamp_fill(request->data.bytes + (size_t)i * BLOCK_BYTES,
				   stamp_of(object->writes[block], block), 1);
	}
}

static void take_effect(struct errand *errand)
{
	struct reader_world *world = errand->world;
	struct block_request *request = errand->request;
	request->status =
		sim_one_in(world->sim, world->failure_one_in) ? STATUS_TIMEOUT : STATUS_OK;
	if (request->operation == BLOCK_READ || request->operation == BLOCK_STAT) {
		look(world, request);
		return;
	}
	errand->before = world->objects[request->index];
	change(world, request);
	request->version = world->last_version;
}

static void answer(struct errand *errand)
{
	struct reader_world *world = errand->world;
	struct block_request *request = errand->request;
	block_done_fn done = errand->done;
	bool is_change = request->operation != BLOCK_READ && request->operation != BLOCK_STAT;
	if (is_change && request->status != STATUS_OK && sim_one_in(world->sim, 2) &&
	    version_equal(world->objects[request->index].version, request->version))
		world->objects[request->index] = errand->before;
	list_remove(&errand->link);
	heap_free(&world->sim->heap, errand);
	done(request);
}

static void due(struct sim_event *event);

static void noticed(struct notice *notice)
{
	struct errand *errand = CONTAINER_OF(notice, struct errand, notice);
	struct sim *sim = errand->world->sim;
	if (errand->has_happened) {
		answer(errand);
		return;
	}
	errand->has_happened = true;
	take_effect(errand);
	sim_schedule(sim, &errand->event, sim_scale(sim, US, errand->world->delay_ns), due);
}

static void due(struct sim_event *event)
{
	struct errand *errand = CONTAINER_OF(event, struct errand, event);
	process_notify(errand->world->io, &errand->notice, noticed);
}

static void submit(struct block_device *device, struct block_request *request, block_done_fn done)
{
	struct reader_world *world = CONTAINER_OF(device, struct reader_world, copies);
	struct errand *errand = HEAP_NEW(&world->sim->heap, struct errand);
	errand->world = world;
	errand->request = request;
	errand->done = done;
	list_append(&world->errands, &errand->link);
	sim_schedule(world->sim, &errand->event, sim_scale(world->sim, US, world->delay_ns), due);
}

/* The last object is the one with a copy here. */
static bool is_local(const struct block_device *device, uint32_t index)
{
	(void)device;
	return index == READER_OBJECTS - 1;
}

void copies_init(struct reader_world *world)
{
	world->copies = (struct block_device){.submit = submit, .is_local = is_local};
	world->last_version.term = 1;
	list_init(&world->errands);
}

void copies_forget(struct reader_world *world)
{
	struct errand *errand = NULL;
	while ((errand = LIST_POP(&world->errands, struct errand, link)) != NULL) {
		sim_cancel(world->sim, &errand->event);
		list_remove(&errand->notice.link);
		heap_free(&world->sim->heap, errand);
	}
}
