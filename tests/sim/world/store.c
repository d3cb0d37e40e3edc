#include "tests/sim/world/store.h"

struct undo {
	struct list link;
	struct record_key key;
	struct store_record *record; /* NULL if there was none */
	bool starts_commit;
};

struct store *store_new(struct sim *sim)
{
	struct store *store = HEAP_NEW(&sim->heap, struct store);
	store->sim = sim;
	list_init(&store->undo);
	return store;
}

static size_t lower_bound(const struct store *store, const struct record_key *key)
{
	size_t low = 0;
	size_t high = store->count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (record_key_compare(&store->records[middle]->key, key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Puts `record`, or nothing, under `key`, and returns what was there. */
static struct store_record *exchange(struct store *store, const struct record_key *key,
				     struct store_record *record)
{
	if (store->count == store->capacity) {
		store->capacity = 2 * store->capacity + 16;
		store->records = HEAP_RESIZE_ARRAY(&store->sim->heap, store->records,
						   struct store_record *, store->capacity);
	}
	size_t index = lower_bound(store, key);
	struct store_record **place = store->records + index;
	bool found = index < store->count && record_key_compare(&(*place)->key, key) == 0;
	struct store_record *old = found ? *place : NULL;
	memmove(place + (record != NULL), place + found,
		(store->count - index - found) * sizeof(void *));
	store->count = store->count - found + (record != NULL);
	if (record != NULL) {
		*place = record;
		store->size_bytes += record->size_bytes;
	}
	store->size_bytes -= found ? old->size_bytes : 0;
	return old;
}

static struct store_record *record_new(struct store *store, const struct record *from)
{
	size_t size_bytes = from->value.left_bytes;
	struct store_record *record =
		heap_alloc(&store->sim->heap, 1, sizeof(*record) + size_bytes);
	record->key = from->key;
	record->size_bytes = size_bytes;
	memcpy(record->bytes, from->value.bytes, size_bytes);
	return record;
}

void store_commit(struct store *store, const struct writer *records, bool durable)
{
	struct reader reader = reader_of(records->bytes, records->size_bytes);
	struct record record;
	for (bool first = true; records_next_raw(&reader, &record); first = false) {
		SIM_CHECK(store->sim, record.key.size_bytes > 0, "a commit has an empty key");
		struct undo *undo = HEAP_NEW(&store->sim->heap, struct undo);
		undo->key = record.key;
		undo->starts_commit = first;
		undo->record = exchange(store, &record.key,
					record.deleted ? NULL : record_new(store, &record));
		list_prepend(&store->undo, &undo->link);
	}
	if (durable)
		store_sync(store);
}

void store_scan(const struct store *store, struct io_db_request *request)
{
	struct writer *found = request->records;
	size_t first = lower_bound(store, &request->first);
	request->next_bytes = 0;
	for (size_t i = first; i < store->count; i++) {
		const struct store_record *record = store->records[i];
		if (record_key_compare(&record->key, &request->end) >= 0)
			return;
		size_t size_bytes = records_raw_bytes(record->key.size_bytes, record->size_bytes);
		if (size_bytes > found->capacity_bytes - found->size_bytes ||
		    (request->limit_count != 0 && i - first == request->limit_count)) {
			request->next_bytes = size_bytes;
			return;
		}
		records_put_raw(found, &record->key, record->bytes, record->size_bytes);
	}
}

void store_sync(struct store *store)
{
	LIST_FOR_EACH_SAFE (undo, &store->undo, struct undo, link) {
		heap_free(&store->sim->heap, undo->record);
		heap_free(&store->sim->heap, undo);
	}
	list_init(&store->undo);
}

void store_lose_cache(struct store *store)
{
	LIST_FOR_EACH (undo, &store->undo, struct undo, link) {
		undo->record = exchange(store, &undo->key, undo->record);
		if (undo->starts_commit && sim_one_in(store->sim, 4))
			break;
	}
	store_sync(store);
}

void store_damage(struct store *store, size_t index)
{
	struct store_record *record = store->records[index];
	uint32_t bit = sim_below(store->sim, 8 * record->size_bytes);
	record->bytes[bit / 8] ^= (uint8_t)(1U << bit % 8);
}
