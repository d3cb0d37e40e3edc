#include "cluster/notes.h"

int roster_find(const struct roster *roster, struct uuid node)
{
	for (uint32_t i = 0; i < roster->count; i++)
		if (uuid_equal(roster->participants[i].node, node))
			return (int)i;
	return -1;
}

bool roster_has(const struct roster *roster, struct uuid node, uint64_t run)
{
	int place = roster_find(roster, node);
	return place >= 0 && roster->participants[place].run == run;
}

static void put_part(struct writer *writer, struct reader part)
{
	put_u32(writer, (uint32_t)part.left_bytes);
	put_bytes(writer, part.bytes, part.left_bytes);
}

static struct reader get_part(struct reader *reader)
{
	uint32_t size_bytes = get_u32(reader);
	const uint8_t *bytes = reader_take(reader, size_bytes);
	return reader_of(bytes, reader->failed ? 0 : size_bytes);
}

/* A count of at most `limit`. */
static uint32_t get_count(struct reader *reader, uint32_t limit)
{
	uint32_t count = get_u8(reader);
	reader->failed |= count > limit;
	return reader->failed ? 0 : count;
}

void put_note(struct writer *writer, const struct note *note)
{
	put_u8(writer, note->kind);
	put_uuid(writer, note->node);
	put_uuid(writer, note->cluster);
	for (uint32_t i = 0; i < LINEAGE_MAX; i++)
		put_u64(writer, note->lineage[i]);
	put_u8(writer, note->flags);
	put_u64(writer, note->epoch);
	put_position(writer, note->position);
	put_u64(writer, note->number);
	put_text(writer, note->zone);
	put_text(writer, note->address);
	put_u8(writer, (uint8_t)note->roster.count);
	for (uint32_t i = 0; i < note->roster.count; i++) {
		put_uuid(writer, note->roster.participants[i].node);
		put_u64(writer, note->roster.participants[i].run);
	}
	put_position(writer, note->previous);
	put_part(writer, note->whole);
	put_part(writer, note->records);
}

bool get_note(struct reader message, struct note *note)
{
	struct reader *reader = &message;
	note->kind = get_u8(reader);
	note->node = get_uuid(reader);
	note->cluster = get_uuid(reader);
	for (uint32_t i = 0; i < LINEAGE_MAX; i++)
		note->lineage[i] = get_u64(reader);
	note->flags = get_u8(reader);
	note->epoch = get_u64(reader);
	note->position = get_position(reader);
	note->number = get_u64(reader);
	get_text(reader, note->zone, sizeof(note->zone));
	get_text(reader, note->address, sizeof(note->address));
	note->roster.count = get_count(reader, MEMBERS_MAX);
	for (uint32_t i = 0; i < note->roster.count; i++) {
		note->roster.participants[i].node = get_uuid(reader);
		note->roster.participants[i].run = get_u64(reader);
	}
	note->previous = get_position(reader);
	note->whole = get_part(reader);
	note->records = get_part(reader);
	return reader_is_done(reader) && !uuid_is_zero(note->node) && note->epoch < INT64_MAX;
}

static void put_volume(struct writer *writer, const struct volume_change *volume)
{
	put_u64(writer, volume->id);
	put_uuid(writer, volume->uuid);
	put_text(writer, volume->name);
	put_u64(writer, volume->size_bytes);
	put_u32(writer, volume->block_bytes);
	put_u32(writer, volume->copies);
	put_u32(writer, volume->min_copies);
	put_u8(writer, volume->cache);
	put_u32(writer, volume->owner);
}

static void get_volume(struct reader *reader, struct volume_change *volume)
{
	volume->id = get_u64(reader);
	volume->uuid = get_uuid(reader);
	get_text(reader, volume->name, sizeof(volume->name));
	volume->size_bytes = get_u64(reader);
	volume->block_bytes = get_u32(reader);
	volume->copies = get_u32(reader);
	volume->min_copies = get_u32(reader);
	volume->cache = get_u8(reader);
	volume->owner = get_u32(reader);
}

static void put_sets(struct writer *writer, const struct sets_change *sets)
{
	put_u64(writer, sets->family);
	put_u64(writer, sets->term);
	put_u64(writer, sets->placement_revision);
	for (uint32_t group = 0; group < GROUP_COUNT; group++) {
		put_u32(writer, sets->edits[group].add);
		put_u32(writer, sets->edits[group].drop);
	}
}

static void get_sets(struct reader *reader, struct sets_change *sets)
{
	sets->family = get_u64(reader);
	sets->term = get_u64(reader);
	sets->placement_revision = get_u64(reader);
	for (uint32_t group = 0; group < GROUP_COUNT; group++) {
		sets->edits[group].add = get_u32(reader);
		sets->edits[group].drop = get_u32(reader);
	}
}

static void put_member(struct writer *writer, const struct member_change *member)
{
	put_u32(writer, member->id);
	put_u8(writer, member->lose_data);
	put_uuid(writer, member->node);
	put_u64(writer, member->run);
	put_text(writer, member->name);
	put_text(writer, member->zone);
	put_text(writer, member->address);
	put_u8(writer, (uint8_t)member->disk_count);
	for (uint32_t i = 0; i < member->disk_count; i++) {
		put_text(writer, member->disks[i].path);
		put_u8(writer, member->disks[i].working);
		put_uuid(writer, member->disks[i].uuid);
		put_u64(writer, member->disks[i].capacity_bytes);
	}
}

static void get_member(struct reader *reader, struct member_change *member,
		       struct disk_report *disks)
{
	member->id = get_u32(reader);
	member->lose_data = get_u8(reader) != 0;
	member->node = get_uuid(reader);
	member->run = get_u64(reader);
	get_text(reader, member->name, sizeof(member->name));
	get_text(reader, member->zone, sizeof(member->zone));
	get_text(reader, member->address, sizeof(member->address));
	member->disk_count = get_count(reader, MEMBER_DISKS_MAX);
	member->disks = disks;
	for (uint32_t i = 0; i < member->disk_count; i++) {
		get_text(reader, disks[i].path, sizeof(disks[i].path));
		disks[i].working = get_u8(reader) != 0;
		disks[i].uuid = get_uuid(reader);
		disks[i].capacity_bytes = get_u64(reader);
	}
}

static void put_cache(struct writer *writer, const struct cache_change *cache)
{
	put_u64(writer, cache->volume);
	put_u64(writer, cache->term);
	put_u64(writer, cache->dirty_id);
	put_uuid(writer, cache->cache);
	put_text(writer, cache->path);
	put_u64(writer, cache->layer);
}

static void get_cache(struct reader *reader, struct cache_change *cache)
{
	cache->volume = get_u64(reader);
	cache->term = get_u64(reader);
	cache->dirty_id = get_u64(reader);
	cache->cache = get_uuid(reader);
	get_text(reader, cache->path, sizeof(cache->path));
	cache->layer = get_u64(reader);
}

/* Which part of a change's union a kind uses. */
enum shape {
	SHAPE_NONE,
	SHAPE_VOLUME,
	SHAPE_SETS,
	SHAPE_HANDOVER,
	SHAPE_MEMBER,
	SHAPE_CACHE,
};

static enum shape shape_of(enum catalog_change_kind kind)
{
	static const enum shape shapes[] = {
		[CATALOG_CREATE_VOLUME] = SHAPE_VOLUME,    [CATALOG_RESIZE_VOLUME] = SHAPE_VOLUME,
		[CATALOG_CONFIGURE_VOLUME] = SHAPE_VOLUME, [CATALOG_DELETE_VOLUME] = SHAPE_VOLUME,
		[CATALOG_DRAIN_MEMBER] = SHAPE_MEMBER,     [CATALOG_REMOVE_MEMBER] = SHAPE_MEMBER,
		[CATALOG_ACCEPT_LOSS] = SHAPE_SETS,        [CATALOG_EDIT_SETS] = SHAPE_SETS,
		[CATALOG_HAND_OVER] = SHAPE_HANDOVER,      [CATALOG_ADD_MEMBER] = SHAPE_MEMBER,
		[CATALOG_START_MEMBER] = SHAPE_MEMBER,
	};
	if (kind >= CATALOG_MARK_DIRTY && kind <= CATALOG_DISCARD_CACHE)
		return SHAPE_CACHE;
	return kind < ARRAY_COUNT(shapes) ? shapes[kind] : SHAPE_NONE;
}

void put_catalog_change(struct writer *writer, const struct catalog_change *change)
{
	struct writer fields = writer_growing(writer->heap);
	switch (shape_of(change->kind)) {
	case SHAPE_VOLUME:
		put_volume(&fields, &change->volume);
		break;
	case SHAPE_SETS:
		put_sets(&fields, &change->sets);
		break;
	case SHAPE_HANDOVER:
		put_u64(&fields, change->handover.family);
		put_u64(&fields, change->handover.term);
		put_u32(&fields, change->handover.to);
		break;
	case SHAPE_MEMBER:
		put_member(&fields, &change->member);
		break;
	case SHAPE_CACHE:
		put_cache(&fields, &change->cache);
		break;
	case SHAPE_NONE:
		break;
	}
	put_u8(writer, change->kind);
	put_part(writer, reader_of(fields.bytes, fields.size_bytes));
	writer_release(&fields);
}

void get_catalog_change(struct reader *reader, struct catalog_change *change,
			struct disk_report disks[static MEMBER_DISKS_MAX])
{
	memset(change, 0, sizeof(*change));
	change->kind = get_u8(reader);
	struct reader fields = get_part(reader);
	switch (shape_of(change->kind)) {
	case SHAPE_VOLUME:
		get_volume(&fields, &change->volume);
		break;
	case SHAPE_SETS:
		get_sets(&fields, &change->sets);
		break;
	case SHAPE_HANDOVER:
		change->handover.family = get_u64(&fields);
		change->handover.term = get_u64(&fields);
		change->handover.to = get_u32(&fields);
		break;
	case SHAPE_MEMBER:
		get_member(&fields, &change->member, disks);
		break;
	case SHAPE_CACHE:
		get_cache(&fields, &change->cache);
		break;
	case SHAPE_NONE:
		return;
	}
	reader->failed |= !reader_is_done(&fields);
}

void put_outcome(struct writer *writer, const struct error *outcome)
{
	put_u8(writer, outcome->status);
	put_text(writer, outcome->status == STATUS_OK ? "" : outcome->message);
}

void get_outcome(struct reader *reader, struct error *outcome)
{
	uint8_t status = get_u8(reader);
	get_text(reader, outcome->message, sizeof(outcome->message));
	outcome->status = status < STATUS_COUNT ? status : STATUS_FAILED;
	if (reader->failed)
		error_format(outcome, STATUS_INVALID,
			     "the node that numbers changes could not read this one. "
			     "Run the same version of sdstored on every node.");
}
