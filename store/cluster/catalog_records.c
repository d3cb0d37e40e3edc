#include "cluster/catalog_records.h"

#include "cluster/sorted.h"

#define RECORD_VERSION 1
#define KEY_BYTES 9

enum member_flag {
	MEMBER_VOTER = 1,
	MEMBER_DRAINING = 2,
	MEMBER_AWAY = 4,
};

static struct record_key key_of(enum record_kind kind, uint64_t id)
{
	struct record_key key = {0};
	record_key_add(&key, 1, kind);
	record_key_add(&key, 8, id);
	return key;
}

static struct writer begin(const struct writer *records)
{
	struct writer value = writer_growing(records->heap);
	put_u8(&value, RECORD_VERSION);
	return value;
}

static void end(struct writer *records, enum record_kind kind, uint64_t id, struct writer *value)
{
	struct record_key key = key_of(kind, id);
	records_put(records, &key, value->bytes, value->size_bytes);
	writer_release(value);
}

void record_deletion(struct writer *records, enum record_kind kind, uint64_t id)
{
	struct record_key key = key_of(kind, id);
	records_delete(records, &key);
}

void record_header(struct writer *records, const struct catalog *catalog)
{
	struct writer value = begin(records);
	put_uuid(&value, catalog->cluster);
	put_u32(&value, catalog->incarnation);
	for (uint32_t i = 0; i < LINEAGE_MAX; i++)
		put_u64(&value, catalog->lineage[i]);
	put_u8(&value, catalog->forced);
	put_u64(&value, catalog->next_id);
	put_u32(&value, catalog->next_member);
	put_u32(&value, catalog->next_disk);
	put_u64(&value, catalog->placement_revision);
	end(records, RECORD_HEADER, 0, &value);
}

static void apply_header(struct catalog *catalog, struct reader *value)
{
	catalog->cluster = get_uuid(value);
	catalog->incarnation = get_u32(value);
	for (uint32_t i = 0; i < LINEAGE_MAX; i++)
		catalog->lineage[i] = get_u64(value);
	catalog->forced = get_u8(value) != 0;
	catalog->next_id = get_u64(value);
	catalog->next_member = get_u32(value);
	catalog->next_disk = get_u32(value);
	catalog->placement_revision = get_u64(value);
}

void record_member(struct writer *records, const struct catalog_member *member)
{
	struct writer value = begin(records);
	put_uuid(&value, member->node);
	put_text(&value, member->name);
	put_text(&value, member->zone);
	put_text(&value, member->address);
	put_u64(&value, member->run);
	put_u8(&value, (member->voter ? MEMBER_VOTER : 0) |
			       (member->draining ? MEMBER_DRAINING : 0) |
			       (member->away ? MEMBER_AWAY : 0));
	end(records, RECORD_MEMBER, member->id, &value);
}

static void apply_member(struct catalog_member *member, uint64_t id, struct reader *value)
{
	member->id = (uint32_t)id;
	member->node = get_uuid(value);
	get_text(value, member->name, sizeof(member->name));
	get_text(value, member->zone, sizeof(member->zone));
	get_text(value, member->address, sizeof(member->address));
	member->run = get_u64(value);
	uint8_t flags = get_u8(value);
	member->voter = (flags & MEMBER_VOTER) != 0;
	member->draining = (flags & MEMBER_DRAINING) != 0;
	member->away = (flags & MEMBER_AWAY) != 0;
}

void record_disk(struct writer *records, const struct catalog_disk *disk)
{
	struct writer value = begin(records);
	put_u32(&value, disk->member);
	put_uuid(&value, disk->uuid);
	put_u8(&value, disk->state);
	put_u64(&value, disk->capacity_bytes);
	put_text(&value, disk->path);
	end(records, RECORD_DISK, disk->id, &value);
}

static void apply_disk(struct catalog_disk *disk, uint64_t id, struct reader *value)
{
	disk->id = (uint32_t)id;
	disk->member = get_u32(value);
	disk->uuid = get_uuid(value);
	disk->state = get_u8(value);
	disk->capacity_bytes = get_u64(value);
	get_text(value, disk->path, sizeof(disk->path));
	value->failed |= disk->state < DISK_WORKING || disk->state > DISK_LOST;
}

void record_family(struct writer *records, const struct catalog_family *family)
{
	struct writer value = begin(records);
	put_u64(&value, family->term);
	put_u32(&value, family->owner);
	put_u32(&value, family->wanted_owner);
	put_u8(&value, (uint8_t)family->copies);
	put_u8(&value, (uint8_t)family->min_copies);
	end(records, RECORD_FAMILY, family->id, &value);
}

static void apply_family(struct catalog_family *family, struct reader *value)
{
	family->term = get_u64(value);
	family->owner = get_u32(value);
	family->wanted_owner = get_u32(value);
	family->copies = get_u8(value);
	family->min_copies = get_u8(value);
	value->failed |= family->min_copies == 0 || family->min_copies > family->copies ||
			 family->copies > COPIES_MAX;
}

void record_sets(struct writer *records, const struct catalog_family *family)
{
	struct writer value = begin(records);
	for (uint32_t group = 0; group < GROUP_COUNT; group++) {
		const struct disk_set *set = &family->current[group];
		put_u8(&value, (uint8_t)set->count);
		for (uint32_t i = 0; i < set->count; i++)
			put_u32(&value, set->disks[i]);
	}
	end(records, RECORD_SETS, family->id, &value);
}

static void apply_sets(struct catalog_family *family, struct reader *value)
{
	for (uint32_t group = 0; group < GROUP_COUNT; group++) {
		struct disk_set set = {.count = get_u8(value)};
		if (set.count == 0 || set.count > SET_DISKS_MAX) {
			value->failed = true;
			return;
		}
		for (uint32_t i = 0; i < set.count; i++)
			set.disks[i] = get_u32(value);
		family->current[group] = set;
	}
}

void record_layer(struct writer *records, const struct catalog_layer *layer)
{
	struct writer value = begin(records);
	put_u64(&value, layer->family);
	put_u64(&value, layer->parent);
	end(records, RECORD_LAYER, layer->id, &value);
}

static void apply_layer(struct catalog_layer *layer, uint64_t id, struct reader *value)
{
	layer->id = id;
	layer->family = get_u64(value);
	layer->parent = get_u64(value);
}

void record_volume(struct writer *records, const struct catalog_volume *volume)
{
	struct writer value = begin(records);
	put_u64(&value, volume->family);
	put_u64(&value, volume->layer);
	put_uuid(&value, volume->uuid);
	put_text(&value, volume->name);
	put_u64(&value, volume->size_bytes);
	put_u32(&value, volume->block_bytes);
	put_u8(&value, volume->cache);
	end(records, RECORD_VOLUME, volume->id, &value);
}

static void unlist_name(struct catalog *catalog, const struct catalog_volume *volume)
{
	struct catalog_volume **names = catalog->volumes_by_name;
	uint32_t kept = 0;
	for (uint32_t i = 0; i < catalog->volume_count; i++)
		if (names[i] != volume)
			names[kept++] = names[i];
}

/* Every other volume is listed already. */
static void list_name(struct catalog *catalog, struct catalog_volume *volume)
{
	uint32_t place = catalog->volume_count - 1;
	struct catalog_volume **names = HEAP_RESIZE_ARRAY(catalog->heap, catalog->volumes_by_name,
							  struct catalog_volume *, place + 1);
	for (; place > 0 && strcmp(names[place - 1]->name, volume->name) > 0; place--)
		names[place] = names[place - 1];
	names[place] = volume;
	catalog->volumes_by_name = names;
}

static void apply_volume(struct catalog_volume *volume, uint64_t id, struct reader *value)
{
	volume->id = id;
	volume->family = get_u64(value);
	volume->layer = get_u64(value);
	volume->uuid = get_uuid(value);
	get_text(value, volume->name, sizeof(volume->name));
	volume->size_bytes = get_u64(value);
	volume->block_bytes = get_u32(value);
	volume->cache = get_u8(value);
	value->failed |=
		volume->size_bytes > VOLUME_BYTES_MAX ||
		(volume->block_bytes != SECTOR_BYTES && volume->block_bytes != BLOCK_BYTES) ||
		volume->cache < CACHE_NONE || volume->cache > CACHE_UNSAFE;
}

void record_cache(struct writer *records, const struct catalog_volume *volume)
{
	if (volume->dirty_id == 0 && volume->staging_layer == 0) {
		record_deletion(records, RECORD_CACHE, volume->id);
		return;
	}
	struct writer value = begin(records);
	put_u64(&value, volume->dirty_id);
	put_uuid(&value, volume->dirty_cache);
	put_text(&value, volume->dirty_path);
	put_u64(&value, volume->staging_layer);
	put_u8(&value, volume->staging_committed);
	end(records, RECORD_CACHE, volume->id, &value);
}

/* A deleted record has no bytes, and so reads as zeros. */
static bool apply_cache(struct catalog *catalog, uint64_t id, struct record *record)
{
	struct catalog_volume *volume =
		SORTED_FIND(catalog->volumes, catalog->volume_count, id, id);
	if (volume == NULL)
		return record->deleted;
	volume->dirty_id = get_u64(&record->value);
	volume->dirty_cache = get_uuid(&record->value);
	get_text(&record->value, volume->dirty_path, sizeof(volume->dirty_path));
	volume->staging_layer = get_u64(&record->value);
	volume->staging_committed = get_u8(&record->value) != 0;
	return record->deleted || reader_is_done(&record->value);
}

void record_receipt(struct writer *records, const struct catalog_receipt *receipt)
{
	struct writer value = begin(records);
	put_u64(&value, receipt->run);
	put_u64(&value, receipt->sequence);
	put_bytes(&value, receipt->outcomes, receipt->outcome_bytes);
	end(records, RECORD_RECEIPT, receipt->member, &value);
}

static void apply_receipt(struct heap *heap, struct catalog_receipt *receipt, uint64_t id,
			  struct reader *value)
{
	receipt->member = (uint32_t)id;
	receipt->run = get_u64(value);
	receipt->sequence = get_u64(value);
	receipt->outcome_bytes = (uint32_t)value->left_bytes;
	receipt->outcomes = heap_alloc(heap, receipt->outcome_bytes + 1, 1);
	get_bytes(value, receipt->outcomes, receipt->outcome_bytes);
}

static struct sorted array_of(struct catalog *catalog, enum record_kind kind)
{
	switch (kind) {
	case RECORD_MEMBER:
		return SORTED(catalog->members, catalog->member_count, id);
	case RECORD_DISK:
		return SORTED(catalog->disks, catalog->disk_count, id);
	case RECORD_FAMILY:
	case RECORD_SETS:
		return SORTED(catalog->families, catalog->family_count, id);
	case RECORD_LAYER:
		return SORTED(catalog->layers, catalog->layer_count, id);
	case RECORD_VOLUME:
		return SORTED(catalog->volumes, catalog->volume_count, id);
	case RECORD_RECEIPT:
		return SORTED(catalog->receipts, catalog->receipt_count, member);
	case RECORD_HEADER:
	case RECORD_CACHE:
		break;
	}
	UNREACHABLE();
}

/* Undoes what an item holds beyond itself, before it is deleted or written over. */
static void detach(struct catalog *catalog, enum record_kind kind, uint64_t id)
{
	if (kind == RECORD_VOLUME && catalog_volume(catalog, id) != NULL)
		unlist_name(catalog, catalog_volume(catalog, id));
	if (kind == RECORD_RECEIPT && catalog_receipt(catalog, (uint32_t)id) != NULL)
		heap_free(catalog->heap, catalog_receipt(catalog, (uint32_t)id)->outcomes);
}

static void apply_item(struct catalog *catalog, enum record_kind kind, uint64_t id,
		       struct reader *value)
{
	void *item = sorted_obtain(catalog->heap, array_of(catalog, kind), id);
	if (kind == RECORD_MEMBER) {
		apply_member(item, id, value);
	} else if (kind == RECORD_DISK) {
		apply_disk(item, id, value);
	} else if (kind == RECORD_LAYER) {
		apply_layer(item, id, value);
	} else if (kind == RECORD_VOLUME) {
		apply_volume(item, id, value);
		list_name(catalog, item);
	} else if (kind == RECORD_RECEIPT) {
		apply_receipt(catalog->heap, item, id, value);
	} else {
		struct catalog_family *family = item;
		family->id = id;
		family->revision = catalog->revision;
		(kind == RECORD_FAMILY ? apply_family : apply_sets)(family, value);
	}
}

static enum status damaged(struct error *error, unsigned kind, uint64_t id)
{
	return error_set(error, STATUS_CORRUPT, "the catalog's record %u/%llu is damaged", kind,
			 (unsigned long long)id);
}

static enum status apply_record(struct catalog *catalog, struct record *record, struct error *error)
{
	unsigned kind = record->key.bytes[0];
	uint64_t id = load_be(record->key.bytes + 1, 8);
	if (record->damaged)
		return damaged(error, kind, id);
	unsigned version = record->deleted ? RECORD_VERSION : get_u8(&record->value);
	if (kind < RECORD_HEADER || kind > RECORD_CACHE || version != RECORD_VERSION)
		return error_set(error, STATUS_UNSUPPORTED,
				 "the catalog has a record of kind %u and version %u, which this "
				 "sdstored does not know",
				 kind, version);

	if (kind == RECORD_HEADER) {
		apply_header(catalog, &record->value);
		return reader_is_done(&record->value) ? STATUS_OK : damaged(error, kind, id);
	}
	if (kind == RECORD_CACHE)
		return apply_cache(catalog, id, record) ? STATUS_OK : damaged(error, kind, id);
	if (id == 0 || (array_of(catalog, kind).id_bytes < 8 && id > UINT32_MAX))
		return damaged(error, kind, id);
	detach(catalog, kind, id);
	if (record->deleted)
		sorted_delete(catalog->heap, array_of(catalog, kind), id);
	else
		apply_item(catalog, kind, id, &record->value);
	bool sound = reader_is_done(&record->value) && catalog->member_count <= MEMBERS_MAX;
	return sound ? STATUS_OK : damaged(error, kind, id);
}

/* records_next() trusts its framing, and these bytes may have come from another node. */
static bool is_framed(struct reader records)
{
	while (records.left_bytes > 0 && !records.failed) {
		records.failed = get_u8(&records) != KEY_BYTES;
		reader_take(&records, KEY_BYTES);
		uint32_t value_bytes = get_u32(&records);
		reader_take(&records, value_bytes == UINT32_MAX ? 0 : value_bytes);
	}
	return !records.failed;
}

enum status catalog_apply(struct catalog *catalog, struct reader records, struct error *error)
{
	if (!is_framed(records))
		return error_set(error, STATUS_CORRUPT, "the catalog's records are malformed");
	catalog->revision++;
	struct record record;
	while (records_next(&records, &record))
		if (apply_record(catalog, &record, error) != STATUS_OK)
			return error->status;
	return STATUS_OK;
}
