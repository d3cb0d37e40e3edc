#include "wire/request.h"

uint64_t request_size_limit(enum request_kind kind)
{
	if (kind == REQUEST_MAP)
		return VOLUME_BYTES_MAX;
	return kind == REQUEST_UNMAP ? UNMAP_BYTES_MAX : TRANSFER_BYTES_MAX;
}

static bool is_block_size(uint64_t size_bytes)
{
	return size_bytes == SECTOR_BYTES || size_bytes == BLOCK_BYTES;
}

bool request_range_is_valid(const struct request *request)
{
	uint64_t size_bytes = request->size_bytes;
	uint64_t data_bytes = request->data.size_bytes;
	if (size_bytes == 0 || size_bytes > request_size_limit(request->kind) ||
	    request->offset_bytes > VOLUME_BYTES_MAX - size_bytes ||
	    (request->offset_bytes | size_bytes) % SECTOR_BYTES != 0)
		return false;
	if (request->kind == REQUEST_WRITE_SAME)
		return is_block_size(data_bytes) &&
		       (request->offset_bytes | size_bytes) % data_bytes == 0;
	return data_bytes == (request->kind == REQUEST_WRITE ? size_bytes : 0);
}

bool reply_status_may_pass(enum status status)
{
	switch (status) {
	case STATUS_STALE:
	case STATUS_NOT_OWNER:
	case STATUS_UNREACHABLE:
	case STATUS_TIMEOUT:
	case STATUS_BUSY:
	case STATUS_CONFLICT:
	case STATUS_DISK_FAILED:
		return true;
	default:
		return false;
	}
}

static bool is_known_type(uint16_t type)
{
	return type >= MESSAGE_TYPE(SERVICE_CLIENT, REQUEST_OPEN) &&
	       type <= MESSAGE_TYPE(SERVICE_CLIENT, REQUEST_ADMIN);
}

static void put_session(struct writer *writer, struct session_id session)
{
	put_u64(writer, session.term);
	put_u64(writer, session.number);
}

static struct session_id get_session(struct reader *reader)
{
	struct session_id session;
	session.term = get_u64(reader);
	session.number = get_u64(reader);
	return session;
}

struct message request_encode(const struct request *request,
			      uint8_t body[static REQUEST_BODY_BYTES_MAX])
{
	struct writer writer = writer_fixed(body, REQUEST_BODY_BYTES_MAX);
	if (request->kind == REQUEST_OPEN) {
		put_uuid(&writer, request->volume);
		put_uuid(&writer, request->client);
		put_u64(&writer, request->open_count);
		put_text(&writer, request->name);
	} else if (request->kind != REQUEST_ADMIN) {
		put_uuid(&writer, request->volume);
		put_session(&writer, request->session);
	}
	if (request_has_range(request->kind)) {
		put_u64(&writer, request->not_after_ms);
		put_u64(&writer, request->offset_bytes);
		put_u64(&writer, request->size_bytes);
	}
	return (struct message){.type = MESSAGE_TYPE(SERVICE_CLIENT, request->kind),
				.body = reader_of(body, writer.size_bytes),
				.data = request->data};
}

static bool request_is_valid(const struct request *request)
{
	if (request->kind == REQUEST_ADMIN)
		return request->data.size_bytes > 0;
	if (request->kind == REQUEST_OPEN) {
		struct error ignored;
		return request->data.size_bytes == 0 && !uuid_is_zero(request->client) &&
		       name_check("volume", request->name, &ignored) == STATUS_OK;
	}
	if (uuid_is_zero(request->volume))
		return false;
	return request_has_range(request->kind) ? request_range_is_valid(request)
						: request->data.size_bytes == 0;
}

enum status request_decode(const struct message *message, struct request *request)
{
	if (!is_known_type(message->type))
		return STATUS_UNSUPPORTED;
	*request = (struct request){.kind = message->type & UINT8_MAX, .data = message->data};
	struct reader reader = message->body;
	if (request->kind == REQUEST_OPEN) {
		request->volume = get_uuid(&reader);
		request->client = get_uuid(&reader);
		request->open_count = get_u64(&reader);
		get_text(&reader, request->name, sizeof(request->name));
	} else if (request->kind != REQUEST_ADMIN) {
		request->volume = get_uuid(&reader);
		request->session = get_session(&reader);
	}
	if (request_has_range(request->kind)) {
		request->not_after_ms = get_u64(&reader);
		request->offset_bytes = get_u64(&reader);
		request->size_bytes = get_u64(&reader);
	}
	bool is_valid = !message->is_reply && reader_is_done(&reader) && request_is_valid(request);
	return is_valid ? STATUS_OK : STATUS_INVALID;
}

static void put_map(struct writer *writer, const struct volume_map *map)
{
	put_u16(writer, (uint16_t)map->run_count);
	for (uint32_t i = 0; i < map->run_count; i++) {
		put_u64(writer, map->runs[i].size_bytes);
		put_u8(writer, map->runs[i].is_mapped);
	}
}

static bool is_valid_size(uint64_t size_bytes, uint64_t unit_bytes)
{
	return size_bytes > 0 && size_bytes <= VOLUME_BYTES_MAX && size_bytes % unit_bytes == 0;
}

static bool get_map(struct reader *reader, struct volume_map *map)
{
	map->run_count = get_u16(reader);
	if (map->run_count == 0 || map->run_count > MAP_RUNS_MAX)
		return false;
	for (uint32_t i = 0; i < map->run_count; i++) {
		uint64_t size_bytes = get_u64(reader);
		uint8_t state = get_u8(reader);
		if (!is_valid_size(size_bytes, SECTOR_BYTES) || state > 1)
			return false;
		map->runs[i] = (struct map_run){size_bytes, state == 1};
	}
	return true;
}

static bool grants_session(enum request_kind kind)
{
	return kind == REQUEST_OPEN || kind == REQUEST_REFRESH;
}

struct message reply_encode(const struct reply *reply, uint8_t body[static REPLY_BODY_BYTES_MAX])
{
	struct writer writer = writer_fixed(body, REPLY_BODY_BYTES_MAX);
	if (reply->status != STATUS_OK) {
		char reason[REPLY_REASON_BYTES];
		text_copy(reason, sizeof(reason), reply->reason == NULL ? "" : reply->reason);
		put_text(&writer, reason);
	} else if (grants_session(reply->kind)) {
		put_session(&writer, reply->session);
		put_uuid(&writer, reply->volume.id);
		put_u64(&writer, reply->volume.size_bytes);
		put_u32(&writer, reply->volume.block_bytes);
		put_u64(&writer, reply->clock_ms);
	} else if (reply->kind == REQUEST_MAP) {
		put_map(&writer, reply->map);
	}
	bool has_data = reply->kind == REQUEST_ADMIN ||
			(reply->kind == REQUEST_READ && reply->status == STATUS_OK);
	return (struct message){.type = MESSAGE_TYPE(SERVICE_CLIENT, reply->kind),
				.is_reply = true,
				.status = reply->status,
				.body = reader_of(body, writer.size_bytes),
				.data = has_data ? reply->data : (struct slice){0}};
}

static bool get_grant(struct reader *reader, struct reply *reply)
{
	struct volume_facts *volume = &reply->volume;
	reply->session = get_session(reader);
	volume->id = get_uuid(reader);
	volume->size_bytes = get_u64(reader);
	volume->block_bytes = get_u32(reader);
	reply->clock_ms = get_u64(reader);
	return !uuid_is_zero(volume->id) && is_block_size(volume->block_bytes) &&
	       is_valid_size(volume->size_bytes, volume->block_bytes);
}

bool reply_decode(const struct message *message, struct reply *reply, struct reply_room *room)
{
	if (!is_known_type(message->type) || !message->is_reply)
		return false;
	*reply = (struct reply){.kind = message->type & UINT8_MAX,
				.status = message->status,
				.reason = room->reason,
				.data = message->data};
	room->reason[0] = '\0';

	struct reader reader = message->body;
	bool is_valid = true;
	if (reply->status != STATUS_OK) {
		if (reader.left_bytes > 0)
			get_text(&reader, room->reason, sizeof(room->reason));
	} else if (grants_session(reply->kind)) {
		is_valid = get_grant(&reader, reply);
	} else if (reply->kind == REQUEST_MAP) {
		is_valid = get_map(&reader, &room->map);
		reply->map = &room->map;
	}
	return is_valid && reader_is_done(&reader);
}

const char *reply_complaint(const struct message *message, struct reply_room *room)
{
	struct reader reader = message->body;
	get_text(&reader, room->reason, sizeof(room->reason));
	bool is_refusal = message->id == 0 && message->status != STATUS_OK;
	return is_refusal && room->reason[0] != '\0' ? room->reason : "it sent a malformed reply";
}

bool volume_map_add(struct volume_map *map, uint64_t size_bytes, bool is_mapped)
{
	if (size_bytes == 0)
		return true;
	if (map->run_count > 0 && map->runs[map->run_count - 1].is_mapped == is_mapped) {
		map->runs[map->run_count - 1].size_bytes += size_bytes;
		return true;
	}
	if (map->run_count == MAP_RUNS_MAX)
		return false;
	map->runs[map->run_count++] = (struct map_run){size_bytes, is_mapped};
	return true;
}
