/* Reads, maps and stats: each block comes from the highest layer that has it. */
#include "base/timeouts.h"
#include "replicate/blocks.h"
#include "replicate/fetch.h"
#include "replicate/request.h"

#include <inttypes.h>

enum read_state {
	READ_ASKING,
	READ_RESCUING, /* a copy had bad blocks */
};

struct read {
	struct request request;
	enum read_state state;
	uint32_t depth;        /* in the chain */
	struct block_set open; /* the blocks that no layer above has decided */

	/* Of the layer at hand. */
	struct version floor; /* no current copy is below this */
	uint32_t generation; /* of the group: a copy that leaves it may be deleted under the read */
	struct route *route;
	struct block_set written;
	struct block_set unmapped;
};

struct rescue {
	struct fetch fetch;
	struct read *read;
};

static void read_step(struct io_task *task);

static bool is_map(const struct read *read)
{
	return read->request.block->operation == BLOCK_MAP;
}

static bool is_stat(const struct read *read)
{
	return read->request.block->operation == BLOCK_STAT;
}

static bool needs_data(const struct read *read)
{
	return read->request.block->operation == BLOCK_READ;
}

static bool needs_summary(const struct read *read)
{
	const struct block_request *block = read->request.block;
	return !needs_data(read) || read->depth + 1 < block->chain.count ||
	       (read->depth == 0 && block->summary != NULL);
}

/* `summary` may be NULL for an object that has no chunks to tell of. */
static void report_version(struct read *read, struct version version,
			   const struct object_summary *summary)
{
	struct block_request *block = read->request.block;
	if (read->depth > 0)
		return;
	block->version = version;
	if (block->summary != NULL)
		*block->summary =
			summary != NULL ? *summary : (struct object_summary){.version = version};
}

static void take_data(struct read *read, struct slice data)
{
	struct block_request *block = read->request.block;
	if (block->data.bytes == NULL) {
		block->data = slice_hold(data);
		return;
	}
	struct block_set range = block_set_range(block->first_block, block->block_count);
	blocks_copy(block->data.bytes, &range, data.bytes, &read->open, &read->open);
}

static void take_layer(struct read *read, struct slice data)
{
	if (is_map(read)) {
		struct block_set *mapped = &read->request.block->mapped;
		for (uint32_t chunk = 0; chunk < OBJECT_CHUNKS; chunk++)
			mapped->chunks[chunk] |=
				read->open.chunks[chunk] & read->written.chunks[chunk];
	} else if (needs_data(read)) {
		take_data(read, data);
	}
	if (needs_summary(read)) {
		read->open = blocks_without(&read->open, &read->written);
		read->open = blocks_without(&read->open, &read->unmapped);
	}
	read->depth++;
	read->state = READ_ASKING;
	read_step(&read->request.task);
}

static void report_loss(struct read *read, const struct block_set *lost)
{
	struct request *request = &read->request;
	struct owner *owner = request->family->owner;
	uint64_t block = (uint64_t)request->block->index * OBJECT_BLOCKS + block_set_next(lost, 0);

	owner->stats.lost_blocks += block_set_count(lost);
	if (io_now_ms(owner->io) >= owner->loss_quiet_until_ms) {
		owner->loss_quiet_until_ms = io_now_ms(owner->io) + LOSS_LOG_MS;
		io_log(owner->io, IO_LOG_ERROR,
		       "volume %s: %" PRIu32 " blocks from byte %" PRIu64
		       " on have no good copy; write them again, from a backup",
		       family_name(request->family), block_set_count(lost), block * BLOCK_BYTES);
	}
	request_finish(request, STATUS_CORRUPT);
}

static void rescued(struct fetch *fetch)
{
	struct rescue *rescue = CONTAINER_OF(fetch, struct rescue, fetch);
	struct read *read = rescue->read;
	struct heap *heap = read->request.family->owner->heap;

	if (fetch->status == STATUS_OK) {
		take_layer(read, fetch->data);
	} else if (fetch->status == STATUS_CORRUPT && page_is_settled(fetch->page)) {
		report_loss(read, &fetch->bad);
	} else {
		read->state = READ_ASKING;
		request_retry(&read->request);
	}
	slice_release(&fetch->data);
	heap_free(heap, rescue);
}

/* A repair names the exact version, so the object is held still. */
static void start_rescue(struct read *read)
{
	struct request *request = &read->request;
	if (!object_lock(&request->lock, request->page, request->slot, &request->task, read_step))
		return;

	struct rescue *rescue = HEAP_NEW(request->family->owner->heap, struct rescue);
	rescue->read = read;
	rescue->fetch.page = request->page;
	rescue->fetch.slot = request->slot;
	rescue->fetch.version = request->page->versions[request->slot];
	rescue->fetch.blocks = read->open;
	rescue->fetch.first = read->route;
	fetch_start(&rescue->fetch, rescued);
}

static void answered(void *context, struct route *route, const struct copy_reply *reply)
{
	struct read *read = context;
	struct request *request = &read->request;

	if (!copy_has_answered(reply->status) ||
	    request->page->group->generation != read->generation) {
		request_retry(request);
		return;
	}
	if (version_equal(reply->version, VERSION_DAMAGED) ||
	    version_below(reply->version, read->floor)) {
		page_doubt(request->page);
		request_retry(request);
		return;
	}
	report_version(read, reply->version, &reply->summary);
	if (needs_summary(read)) {
		read->written = reply->summary.written;
		read->unmapped = reply->summary.unmapped;
	}
	if (reply->status == STATUS_OK) {
		take_layer(read, reply->data);
	} else if (!needs_data(read)) {
		request_retry(request);
	} else {
		read->state = READ_RESCUING;
		read->route = route;
		read_step(&request->task);
	}
}

static void ask_copy(struct read *read)
{
	struct request *request = &read->request;
	struct page *page = request->page;
	struct route *route = group_reader(page->group, request->block->index);

	if (route == NULL) {
		request_wait_on_copy(request);
		return;
	}
	read->generation = page->group->generation;
	read->floor =
		page->changing[request->slot] == 0 ? page->versions[request->slot] : VERSION_NONE;
	struct call *call = call_new(page, request->slot, route, COPY_READ, false);
	if (needs_data(read))
		call->job.request.blocks = read->open;
	call->job.request.with_summary = needs_summary(read);
	call_send(call, answered, read);
}

static void finish(struct read *read)
{
	struct block_request *block = read->request.block;
	if (needs_data(read) && block->data.bytes == NULL) {
		block->data = slice_new(read->request.family->owner->heap,
					(size_t)block->block_count * BLOCK_BYTES);
		memset(block->data.bytes, 0, block->data.size_bytes);
	}
	request_finish(&read->request, STATUS_OK);
}

static void read_step(struct io_task *task)
{
	struct read *read = CONTAINER_OF(task, struct read, request.task);
	struct request *request = &read->request;
	const struct block_request *block = request->block;
	uint32_t layer_count = is_stat(read) ? 1 : block->chain.count;

	for (; read->depth < layer_count && !blocks_are_none(&read->open); read->depth++) {
		if (!request_admit(request, block->chain.layers[read->depth], block->index))
			return;
		struct version version = request->page->versions[request->slot];
		if (version_equal(version, VERSION_NONE) ||
		    (is_stat(read) &&
		     (block->summary == NULL || version_equal(version, VERSION_DAMAGED)))) {
			report_version(read, version, NULL);
			read->state = READ_ASKING;
			continue;
		}
		if (version_equal(version, VERSION_DAMAGED))
			report_loss(read, &read->open);
		else if (read->state == READ_RESCUING)
			start_rescue(read);
		else
			ask_copy(read);
		return;
	}
	finish(read);
}

void read_start(struct family *family, struct block_request *block, block_done_fn done)
{
	struct read *read = request_new(family, block, done, sizeof(*read), read_step);
	if (!needs_data(read)) {
		read->open = block_set_range(0, OBJECT_BLOCKS);
		block->mapped = (struct block_set){{0}};
	} else {
		ASSERT(block->block_count > 0);
		read->open = block_set_range(block->first_block, block->block_count);
		block->data = (struct slice){0};
	}
	read_step(&read->request.task);
}
