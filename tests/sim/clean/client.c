#include "tests/sim/clean/reader.h"
#include "tests/sim/stamp.h"

struct client_call {
	struct list link;
	struct reader_world *world;
	struct block_request request;
};

static void check_read(struct reader_world *world, const struct block_request *request)
{
	for (uint32_t i = 0; i < request->block_count; i++) {
		uint32_t block = request->first_block + i;
		uint32_t write = world->objects[request->index].writes[block];
		uint64_t found = stamp_read(request->data.bytes + (size_t)i * BLOCK_BYTES);
		SIM_CHECK(world->sim, found == (write == 0 ? 0 : stamp_of(write, block)),
			  "block %u of object %u has write %u, and write %u was read", block,
			  request->index, write, stamp_write(found));
	}
}

static void answered(struct block_request *request)
{
	struct client_call *call = CONTAINER_OF(request, struct client_call, request);
	struct reader_world *world = call->world;
	SIM_LOG(world->sim, SIM_REQUESTS, "client", "operation %d on %u:%u+%u: %s",
		request->operation, request->index, request->first_block, request->block_count,
		status_text(request->status));
	SIM_CHECK(world->sim,
		  request->status == STATUS_OK || world->failure_one_in != 0 || world->is_released,
		  "the cache failed a request");
	if (request->operation == BLOCK_READ && request->status == STATUS_OK) {
		check_read(world, request);
		memset(request->data.bytes, 0xee,
		       request->data.size_bytes); /* it is the reader's */
	}
	slice_release(&request->data);
	list_remove(&call->link);
	world->call_count--;
	heap_free(&world->sim->heap, call);
}

static void begin(struct io *io, void *context)
{
	struct client_call *call = context;
	struct block_request *request = &call->request;
	if (request->operation == BLOCK_WRITE) {
		uint32_t write = ++call->world->write_count;
		request->data = slice_new(io_heap(io), (size_t)request->block_count * BLOCK_BYTES);
		memset(request->data.bytes, 0, request->data.size_bytes);
		for (uint32_t i = 0; i < request->block_count; i++)
			stamp_fill(request->data.bytes + (size_t)i * BLOCK_BYTES,
				   stamp_of(write, request->first_block + i), 1);
	}
	block_submit(call->world->device, request, answered);
}

static bool collide(const struct block_request *a, const struct block_request *b)
{
	return a->index == b->index && (a->operation != BLOCK_READ || b->operation != BLOCK_READ) &&
	       a->first_block < b->first_block + b->block_count &&
	       b->first_block < a->first_block + a->block_count;
}

void reader_submit(struct reader_world *world, enum block_operation operation, uint32_t index,
		   uint32_t first_block, uint32_t block_count)
{
	static const uint64_t layers[] = {READER_LAYER + 1, READER_LAYER};
	bool is_fold = operation == BLOCK_FOLD;
	struct block_request request = {
		.operation = operation,
		.chain = {&layers[!is_fold], 1 + is_fold},
		.index = index,
		.first_block = first_block,
		.block_count = block_count,
		.written = block_set_range(first_block, block_count),
	};
	if (!process_is_alive(world->io))
		return;
	LIST_FOR_EACH (other, &world->calls, struct client_call, link)
		if (collide(&request, &other->request))
			return;
	struct client_call *call = HEAP_NEW(&world->sim->heap, struct client_call);
	call->world = world;
	call->request = request;
	list_append(&world->calls, &call->link);
	world->call_count++;
	process_call(world->io, begin, call);
}

void reader_await(struct reader_world *world)
{
	SIM_CHECK(world->sim, SIM_AWAIT(world->sim, world->call_count == 0, 60000 * MS),
		  "a request is not answered");
}
