/* The way of a change: admission, whole chunks to free space, its turn at the object, the journal.
 */
#include "engine/internal.h"

#include "base/checksum.h"

enum change_state {
	CHANGE_UNADMITTED, /* waits for space, or for a checkpoint to get further */
	CHANGE_PREPARING,  /* its object is loading, or its data is being written */
	CHANGE_PREPARED,   /* waits for earlier changes to the object */
	CHANGE_JOURNALING,
	CHANGE_ENDING,
};

struct data_write {
	struct io_file_request request;
	struct change_op *op;
};

struct change_op {
	struct engine *engine;
	struct engine_change *request;
	engine_change_fn done;
	enum change_state state;
	uint64_t serial;
	struct list engine_link;
	struct list queue_link; /* among the unadmitted, then on its object */

	uint32_t block_count;
	uint64_t direct_chunks; /* whose blocks bypass the journal */
	struct object *object;
	struct object_waiter waiter;
	struct data_write *writes;
	uint32_t pending_count;
	struct writer record;
	struct journal_append append;
	struct io_task end;
	struct placement placements[];
};

static void advance(struct object *object);

/* Whole chunks bypass the journal, and so does everything that would make its record too large. */
static uint64_t choose_direct_chunks(const struct change *change)
{
	uint64_t chunks = block_set_chunks(&change->written);
	uint64_t whole_chunks = 0;
	uint32_t other_count = 0;

	BIT_FOR_EACH (number, chunks) {
		if (change->written.chunks[number] == UINT16_MAX)
			whole_chunks |= 1ULL << number;
		else
			other_count += bit_count(change->written.chunks[number]);
	}
	return change->kind == CHANGE_INSTALL || other_count > JOURNAL_RECORD_BLOCKS_MAX
		       ? chunks
		       : whole_chunks;
}

static void end(struct change_op *op)
{
	struct engine *engine = op->engine;
	struct engine_change *request = op->request;
	engine_change_fn done = op->done;

	if (op->object != NULL) {
		list_remove(&op->queue_link);
		advance(op->object);
		object_unpin(engine, op->object);
		engine->claimed_count -= op->append.block_count;
		engine->admitted_count--;
	}
	list_remove(&op->engine_link);
	lists_note_change_ended(engine, request->change->object, op->serial);
	writer_release(&op->record);
	heap_free(engine->heap, op->writes);
	heap_free(engine->heap, op);
	engine_wake(engine);
	engine_request_end(engine);
	done(request);
}

static void end_deferred(struct io_task *task)
{
	end(CONTAINER_OF(task, struct change_op, end));
}

/* No record refers to its blocks, so they are free at once. */
static void refuse(struct change_op *op, enum status status)
{
	for (uint32_t i = 0; i < op->block_count; i++)
		if (op->placements[i].home != NO_HOME)
			space_release(&op->engine->space, op->placements[i].home);
	op->state = CHANGE_ENDING;
	op->request->status = status;
	io_defer(op->engine->io, &op->end, end_deferred);
}

static void journaled(struct journal_append *append)
{
	struct change_op *op = CONTAINER_OF(append, struct change_op, append);
	struct engine *engine = op->engine;
	struct placed_change placed = {op->request->change, op->placements, append->blocks,
				       append->blocks_offset_bytes};

	if (append->error_number != 0)
		engine_fail(engine, "a write to", engine->disk.journal_path, append->error_number);
	else
		apply_change(engine, op->object, &placed);
	op->request->status = append->error_number == 0 ? STATUS_OK : STATUS_DISK_FAILED;
	end(op);
}

static bool holds_all(const struct object *object, const struct block_set *blocks)
{
	BIT_FOR_EACH (number, block_set_chunks(blocks))
		if (object->chunks[number] == NULL ||
		    (blocks->chunks[number] & ~object->chunks[number]->written) != 0)
			return false;
	return true;
}

static bool fits(const struct object *object, const struct change *change)
{
	if (!version_equal(change->follows, object->queued_version)) /* R1 */
		return false;
	if (version_equal(change->follows, VERSION_DAMAGED))
		return change->replaced == ALL_CHUNKS;
	return change->kind != CHANGE_REPAIR || holds_all(object, &change->written);
}

static void journal_change(struct change_op *op)
{
	const struct change *change = op->request->change;

	op->state = CHANGE_JOURNALING;
	op->object->queued_version = change->version;
	stored_put_change(&op->record, change, op->placements);
	op->append.bytes = op->record.bytes;
	op->append.size_bytes = op->record.size_bytes;
	journal_append(op->engine->journal, &op->append, journaled);
}

/* Hands the object's prepared changes to the journal, in order. */
static void advance(struct object *object)
{
	LIST_FOR_EACH (op, &object->changes, struct change_op, queue_link) {
		if (op->state > CHANGE_PREPARED)
			continue;
		const struct change *change = op->request->change;
		/* A repair is checked against the blocks, so those before it must have been
		 * applied. */
		if (op->state < CHANGE_PREPARED ||
		    (change->kind == CHANGE_REPAIR && object->changes.next != &op->queue_link))
			return;
		if (op->engine->failed)
			refuse(op, STATUS_DISK_FAILED);
		else if (!fits(object, change))
			refuse(op, STATUS_CONFLICT);
		else
			journal_change(op);
	}
}

static void prepared_one(struct change_op *op)
{
	if (--op->pending_count > 0)
		return;
	op->state = CHANGE_PREPARED;
	advance(op->object);
}

static void object_ready(struct object_waiter *waiter)
{
	prepared_one(CONTAINER_OF(waiter, struct change_op, waiter));
}

static void data_written(struct io_file_request *request)
{
	struct change_op *op = CONTAINER_OF(request, struct data_write, request)->op;

	if (request->error_number != 0)
		engine_fail(op->engine, "a write to", op->engine->disk.data_path,
			    request->error_number);
	prepared_one(op);
}

static void place_blocks(struct change_op *op)
{
	const struct change *change = op->request->change;
	const uint8_t *data = op->request->data;
	struct placement *placement = op->placements;

	BIT_FOR_EACH (number, block_set_chunks(&change->written)) {
		uint64_t homes[CHUNK_BLOCKS] = {NO_HOME};
		if ((op->direct_chunks >> number & 1) != 0)
			space_place(&op->engine->space, change->written.chunks[number], homes);
		BIT_FOR_EACH (i, change->written.chunks[number]) {
			uint32_t sum = checksum(0, data, BLOCK_BYTES);
			bool lost = (change->lost.chunks[number] >> i & 1) != 0;
			*placement++ = (struct placement){homes[i], lost ? ~sum : sum};
			if (homes[i] == NO_HOME)
				op->append.blocks[op->append.block_count++] = data;
			data += BLOCK_BYTES;
		}
	}
}

static bool starts_run(const struct placement *placements, uint32_t i)
{
	return placements[i].home != NO_HOME &&
	       (i == 0 || placements[i].home != placements[i - 1].home + 1);
}

static void write_direct_blocks(struct change_op *op)
{
	uint32_t run_count = 0;
	for (uint32_t i = 0; i < op->block_count; i++)
		run_count += starts_run(op->placements, i);
	op->writes = HEAP_NEW_ARRAY(op->engine->heap, struct data_write, run_count);
	op->pending_count += run_count;

	struct data_write *write = op->writes;
	for (uint32_t first = 0; first < op->block_count; first++) {
		if (!starts_run(op->placements, first))
			continue;
		uint64_t home = op->placements[first].home;
		size_t count = 1;
		while (first + count < op->block_count &&
		       op->placements[first + count].home == home + count)
			count++;
		write->op = op;
		write->request = (struct io_file_request){
			.action = IO_FILE_WRITE,
			.offset_bytes = home * BLOCK_BYTES,
			.single = {(uint8_t *)op->request->data + (size_t)first * BLOCK_BYTES,
				   count * BLOCK_BYTES},
			/* The journal will say only where these blocks are: a power cut must not
			 * leave that record without them. */
			.sync = IO_SYNC("whole chunks"),
		};
		io_file_submit(op->engine->disk.data, &write->request, data_written);
		write++;
	}
}

static void prepare(struct change_op *op)
{
	struct engine *engine = op->engine;

	op->state = CHANGE_PREPARING;
	op->object = object_get(engine, op->request->change->object, &op->waiter, object_ready);
	op->pending_count = op->object->loaded ? 1 : 2;
	list_append(&op->object->changes, &op->queue_link);
	place_blocks(op);
	engine->claimed_count += op->append.block_count;
	engine->admitted_count++;
	if (op->direct_chunks != 0)
		write_direct_blocks(op);
	prepared_one(op);
}

/* Every written block is counted as new, so that a checkpoint never runs out (E5). */
static bool has_space_for(const struct engine *engine, const struct change_op *op)
{
	return op->block_count <= subtract_or_zero(space_free_count(&engine->space),
						   engine->homeless_count + engine->claimed_count);
}

void changes_admit(struct engine *engine)
{
	struct change_op *op;

	while ((op = LIST_FIRST(&engine->unadmitted_changes, struct change_op, queue_link)) !=
	       NULL) {
		bool has_space = has_space_for(engine, op);
		if (!engine->failed && !has_space && checkpoint_retired_count(engine) > 0) {
			IO_MARK(engine->io, "engine: change waits for freed space");
			engine->checkpoint_wanted = true;
			return;
		}
		if (!engine->failed &&
		    (has_space ? !checkpoint_admits(engine) : engine->admitted_count > 0))
			return;
		list_remove(&op->queue_link);
		if (engine->failed)
			refuse(op, STATUS_DISK_FAILED);
		else if (!has_space)
			refuse(op, STATUS_FULL);
		else
			prepare(op);
	}
}

uint64_t changes_count_on(const struct engine *engine, uint64_t layer, uint32_t group)
{
	uint64_t count = 0;
	LIST_FOR_EACH (op, &engine->changes, struct change_op, engine_link) {
		struct object_id object = op->request->change->object;
		count += object.layer == layer && object_group(object.index) == group;
	}
	return count;
}

void engine_change(struct engine *engine, struct engine_change *request, engine_change_fn done)
{
	ASSERT(change_is_valid(request->change));
	uint32_t block_count = block_set_count(&request->change->written);
	struct change_op *op =
		heap_alloc(engine->heap, 1, sizeof(*op) + block_count * sizeof(struct placement));

	op->engine = engine;
	op->request = request;
	op->done = done;
	op->serial = ++engine->change_serial;
	op->block_count = block_count;
	op->direct_chunks = choose_direct_chunks(request->change);
	op->record = writer_growing(engine->heap);
	engine_request_begin(engine);
	list_append(&engine->changes, &op->engine_link);
	list_append(&engine->unadmitted_changes, &op->queue_link);
	changes_admit(engine);
	if (op->state == CHANGE_UNADMITTED)
		engine_wake(engine);
}
