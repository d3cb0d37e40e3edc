/* Listing the versions of a page of objects: the database, overlaid with what the cache knows. */
#include "engine/internal.h"

struct list_op {
	struct engine *engine;
	struct engine_list *request;
	engine_list_fn done;
	struct list link;
	uint64_t change_serial; /* of the last change that was submitted before it */
	uint64_t awaited_count;
	struct reader_ticket ticket;
	struct io_db_request scan;
	struct writer found;
	uint32_t slot; /* being loaded */
	struct object *object;
	struct object_waiter waiter;
	uint8_t bytes[(PAGE_OBJECTS + 1) * STORED_OBJECT_BYTES_MAX];
};

static struct object_id object_at(const struct engine_list *request, uint32_t slot)
{
	return (struct object_id){request->layer,
				  object_index_at(request->group, request->page, slot)};
}

static void overlay_cache(struct engine *engine, struct engine_list *request)
{
	for (uint32_t slot = 0; slot < PAGE_OBJECTS; slot++) {
		const struct object *object = object_find(engine, object_at(request, slot));
		if (object != NULL)
			request->versions[slot] = object->version;
	}

	struct shelf *shelf = shelf_find(engine, request->layer, request->group);
	if (shelf == NULL)
		return;
	LIST_FOR_EACH (object, &shelf->unsaved_objects, struct object, unsaved_link) {
		uint32_t page = object_page(object->id.index);
		if (page > request->page && page < request->next_page &&
		    !version_equal(object->version, VERSION_NONE))
			request->next_page = page;
	}
}

static void end(struct list_op *op)
{
	struct engine *engine = op->engine;
	struct engine_list *request = op->request;
	engine_list_fn done = op->done;

	overlay_cache(engine, request);
	request->status = engine->failed ? STATUS_DISK_FAILED : STATUS_OK;
	engine_reader_end(engine, &op->ticket);
	heap_free(engine->heap, op);
	engine_request_end(engine);
	done(request);
}

/* Damage may have hit a key, so the scan cannot say whose record it is. Loading each object can. */
static void load_slots(struct object_waiter *waiter)
{
	struct list_op *op = CONTAINER_OF(waiter, struct list_op, waiter);

	for (; op->slot < PAGE_OBJECTS; op->slot++) {
		if (op->object == NULL)
			op->object = object_get(op->engine, object_at(op->request, op->slot),
						&op->waiter, load_slots);
		if (!op->object->loaded)
			return;
		op->request->versions[op->slot] = op->object->version;
		object_unpin(op->engine, op->object);
		op->object = NULL;
	}
	end(op);
}

static bool decode(struct list_op *op)
{
	struct engine_list *request = op->request;
	struct reader records = reader_of(op->bytes, op->found.size_bytes);
	struct record record;

	if (op->scan.error_number != 0)
		return false;
	while (records_next(&records, &record)) {
		struct version version;
		uint64_t chunks;
		uint32_t index;
		if (!stored_get_object(&record, &index, &version, &chunks) ||
		    record_key_compare(&record.key, &op->scan.first) < 0 ||
		    record_key_compare(&record.key, &op->scan.end) >= 0)
			return false;
		if (object_page(index) != request->page) {
			request->next_page = object_page(index);
			return true;
		}
		request->versions[object_slot(index)] = version;
	}
	return op->scan.next_bytes == 0;
}

static void scanned(struct io_db_request *scan)
{
	struct list_op *op = CONTAINER_OF(scan, struct list_op, scan);
	struct engine_list *request = op->request;

	if (decode(op) || op->engine->failed) {
		end(op);
		return;
	}
	request->next_page = request->page + 1 < PAGE_LIMIT ? request->page + 1 : PAGE_NONE;
	load_slots(&op->waiter);
}

/* The ticket keeps the objects of a checkpoint cached, in case the scan is from before its commit.
 */
static void start(struct list_op *op)
{
	const struct engine_list *request = op->request;

	engine_reader_begin(op->engine, &op->ticket);
	op->found = writer_fixed(op->bytes, sizeof(op->bytes));
	op->scan = (struct io_db_request){
		.action = IO_DB_SCAN,
		.records = &op->found,
		.first = stored_object_key(request->layer, request->group,
					   object_at(request, 0).index),
		.end = stored_object_key(request->layer, request->group, UINT32_MAX),
		.limit_count = PAGE_OBJECTS + 1};
	io_db_submit(op->engine->disk.db, &op->scan, scanned);
}

void lists_note_change_ended(struct engine *engine, struct object_id object, uint64_t serial)
{
	LIST_FOR_EACH_SAFE (op, &engine->waiting_lists, struct list_op, link) {
		if (serial > op->change_serial || object.layer != op->request->layer ||
		    object_group(object.index) != op->request->group || --op->awaited_count > 0)
			continue;
		list_remove(&op->link);
		start(op);
	}
}

void engine_list(struct engine *engine, struct engine_list *request, engine_list_fn done)
{
	ASSERT(request->group < GROUP_COUNT && request->page < PAGE_LIMIT);
	struct list_op *op = HEAP_NEW(engine->heap, struct list_op);

	op->engine = engine;
	op->request = request;
	op->done = done;
	op->change_serial = engine->change_serial;
	op->awaited_count = changes_count_on(engine, request->layer, request->group);
	memset(request->versions, 0, sizeof(request->versions));
	request->next_page = PAGE_NONE;
	engine_request_begin(engine);
	if (op->awaited_count > 0)
		list_append(&engine->waiting_lists, &op->link);
	else
		start(op);
}
