#include "cluster/group.h"

#include "base/timeouts.h"

#include <sodium.h>
#include <stdio.h>

#define FRAME_MAGIC 0x5344434cU /* "SDCL" */
#define PROTOCOL_VERSION 1
#define MAC_BYTES 32
#define FRAME_HEAD_BYTES (4 + 2 + NAME_LENGTH_MAX + 8 + 8 + NAME_LENGTH_MAX + 4 + 4 + 4)
#define FRAGMENT_BYTES_MAX (MEMBERSHIP_MESSAGE_BYTES_MAX - FRAME_HEAD_BYTES - MAC_BYTES)

struct frame {
	uint32_t magic;
	uint16_t version;
	struct group_sender sender;
	uint64_t to;
	char cluster_name[NAME_BYTES];
	uint32_t number;
	uint32_t total_bytes;
	uint32_t offset_bytes;
	struct reader fragment;
};

void group_init(struct group *group, struct io *io, const struct cluster_options *options,
		uint64_t run)
{
	*group = (struct group){.io = io, .membership = options->membership, .run = run};
	text_copy(group->name, sizeof(group->name), options->name);
	for (size_t i = 0; i < ARRAY_COUNT(group->sources); i++)
		group->sources[i].message = writer_growing(io_heap(io));
	if (group->membership == NULL) {
		group->view = (struct membership_view){true, true, 1, {1}};
		return;
	}
	text_copy(group->cluster_name, sizeof(group->cluster_name), options->cluster_name);
	memcpy(group->key, options->key, sizeof(group->key));
}

void group_leave(struct group *group)
{
	if (group->membership != NULL)
		group->membership->close(group->membership);
	group->membership = NULL;
	sodium_memzero(group->key, sizeof(group->key));
	for (size_t i = 0; i < ARRAY_COUNT(group->sources); i++)
		writer_release(&group->sources[i].message);
}

static bool view_has(const struct membership_view *view, uint64_t process)
{
	for (uint32_t i = 0; i < view->count; i++)
		if (view->processes[i] == process)
			return true;
	return false;
}

bool group_has(const struct group *group, uint64_t process)
{
	return view_has(&group->view, process);
}

uint32_t group_other_count(const struct group *group)
{
	uint32_t refused_count = 0;
	for (size_t i = 0; i < ARRAY_COUNT(group->sources); i++)
		refused_count +=
			group->sources[i].refused && group_has(group, group->sources[i].process);
	return (uint32_t)subtract_or_zero(group->view.count, 1 + refused_count);
}

static void sign(const struct group *group, const uint8_t *bytes, size_t size_bytes,
		 uint8_t mac[static MAC_BYTES])
{
	crypto_generichash(mac, MAC_BYTES, bytes, size_bytes, group->key, sizeof(group->key));
}

static void put_name(struct writer *writer, const char *name)
{
	uint8_t *field = writer_extend(writer, NAME_LENGTH_MAX);
	size_t length = strlen(name);
	for (size_t i = 0; i < NAME_LENGTH_MAX; i++)
		field[i] = i < length ? (uint8_t)name[i] : 0;
}

void group_send(struct group *group, uint64_t to, const struct writer *message)
{
	if (group->membership == NULL || !group->view.connected)
		return;
	ASSERT(message->size_bytes <= GROUP_MESSAGE_BYTES_MAX);
	group->sent_count++;
	for (size_t offset = 0; offset < message->size_bytes; offset += FRAGMENT_BYTES_MAX) {
		struct writer frame = writer_growing(io_heap(group->io));
		put_u32(&frame, FRAME_MAGIC);
		put_u16(&frame, PROTOCOL_VERSION);
		put_name(&frame, group->name);
		put_u64(&frame, group->run);
		put_u64(&frame, to);
		put_name(&frame, group->cluster_name);
		put_u32(&frame, group->sent_count);
		put_u32(&frame, (uint32_t)message->size_bytes);
		put_u32(&frame, (uint32_t)offset);
		put_bytes(&frame, message->bytes + offset,
			  min_u64(FRAGMENT_BYTES_MAX, message->size_bytes - offset));
		uint8_t *mac = writer_extend(&frame, MAC_BYTES);
		sign(group, frame.bytes, frame.size_bytes - MAC_BYTES, mac);
		group->membership->send(group->membership, frame.bytes, frame.size_bytes);
		writer_release(&frame);
	}
}

/* Only fields of fixed size and place, so that it is safe before the key is proved. */
static struct frame read_frame(const uint8_t *bytes, size_t size_bytes)
{
	struct reader reader = reader_of(bytes, size_bytes);
	struct frame frame = {.magic = get_u32(&reader)};
	frame.version = get_u16(&reader);
	get_bytes(&reader, frame.sender.name, NAME_LENGTH_MAX);
	frame.sender.run = get_u64(&reader);
	frame.to = get_u64(&reader);
	get_bytes(&reader, frame.cluster_name, NAME_LENGTH_MAX);
	frame.number = get_u32(&reader);
	frame.total_bytes = get_u32(&reader);
	frame.offset_bytes = get_u32(&reader);
	frame.fragment = reader_of(reader.bytes, subtract_or_zero(reader.left_bytes, MAC_BYTES));
	frame.fragment.failed = reader.failed || reader.left_bytes <= MAC_BYTES;
	return frame;
}

/* Takes the place of the one that was used longest ago, if need be. */
static struct group_source *source_of(struct group *group, uint64_t process)
{
	struct group_source *source = &group->sources[0];
	for (size_t i = 0; i < ARRAY_COUNT(group->sources) && source->process != process; i++)
		if (group->sources[i].process == process ||
		    group->sources[i].used_ms < source->used_ms)
			source = &group->sources[i];
	if (source->process != process) {
		writer_release(&source->message);
		*source = (struct group_source){.process = process, .message = source->message};
	}
	source->used_ms = io_now_ms(group->io) + 1;
	return source;
}

void group_refuse(struct group *group, const struct group_sender *sender, const char *cause)
{
	char name[NAME_BYTES];
	text_escape(name, sizeof(name), sender->name);
	snprintf(group->refusal, sizeof(group->refusal), "Node \"%s\" is refused: %s.", name,
		 cause);
	group->refused_ms = io_now_ms(group->io);

	struct group_source *source = source_of(group, sender->process);
	if (source->refused && group->refused_ms < source->logged_ms + REFUSAL_LOG_MS)
		return;
	source->refused = true;
	source->logged_ms = group->refused_ms;
	io_log(group->io, IO_LOG_WARNING, "%s", group->refusal);
}

static bool admit(struct group *group, const struct frame *frame, const uint8_t *bytes,
		  size_t size_bytes)
{
	char cause[4 * NAME_BYTES];
	if (frame->magic == FRAME_MAGIC && frame->version != PROTOCOL_VERSION) {
		snprintf(cause, sizeof(cause),
			 "it speaks protocol version %u, and this node %u. Run the same version of "
			 "sdstored on both",
			 frame->version, PROTOCOL_VERSION);
		group_refuse(group, &frame->sender, cause);
		return false;
	}
	if (frame->magic != FRAME_MAGIC || frame->fragment.failed) {
		group_refuse(group, &frame->sender,
			     "it does not speak sdstore's protocol. Take it out of the CPG group");
		return false;
	}
	if (frame->sender.run == group->run ||
	    (frame->to != GROUP_EVERYONE && frame->to != group->run))
		return false;

	uint8_t mac[MAC_BYTES];
	sign(group, bytes, size_bytes - MAC_BYTES, mac);
	if (sodium_memcmp(mac, bytes + size_bytes - MAC_BYTES, MAC_BYTES) != 0) {
		group_refuse(group, &frame->sender,
			     "it has a wrong cluster key. Give every node the same key_file");
		return false;
	}
	if (strcmp(frame->cluster_name, group->cluster_name) != 0) {
		snprintf(cause, sizeof(cause),
			 "its cluster name is \"%s\", not \"%s\". Give every node the same "
			 "cluster.name",
			 frame->cluster_name, group->cluster_name);
		group_refuse(group, &frame->sender, cause);
		return false;
	}
	return true;
}

static void assemble(struct group *group, const struct frame *frame)
{
	struct group_source *source = source_of(group, frame->sender.process);
	if (frame->offset_bytes == 0) {
		writer_release(&source->message);
		source->number = frame->number;
	}
	if (frame->number != source->number || frame->offset_bytes != source->message.size_bytes ||
	    frame->total_bytes > GROUP_MESSAGE_BYTES_MAX ||
	    frame->offset_bytes + frame->fragment.left_bytes > frame->total_bytes) {
		writer_release(&source->message);
		return;
	}
	put_bytes(&source->message, frame->fragment.bytes, frame->fragment.left_bytes);
	if (source->message.size_bytes < frame->total_bytes)
		return;
	group->events->received(group, &frame->sender,
				reader_of(source->message.bytes, source->message.size_bytes));
	writer_release(&source->message);
}

static void received(void *context, uint64_t process, const uint8_t *bytes, size_t size_bytes)
{
	struct group *group = context;
	struct frame frame = read_frame(bytes, size_bytes);
	frame.sender.process = process;
	if (!admit(group, &frame, bytes, size_bytes))
		return;
	if (frame.fragment.left_bytes == frame.total_bytes)
		group->events->received(group, &frame.sender, frame.fragment);
	else
		assemble(group, &frame);
}

static void changed(void *context, const struct membership_view *view)
{
	struct group *group = context;
	bool same = view->count == group->view.count && view->connected == group->view.connected;
	for (uint32_t i = 0; i < view->count && same; i++)
		same = group_has(group, view->processes[i]);
	if (same && view->quorate == group->view.quorate)
		return;

	group->view = *view;
	for (size_t i = 0; i < ARRAY_COUNT(group->sources); i++)
		if (!group_has(group, group->sources[i].process))
			writer_release(&group->sources[i].message);
	group->events->changed(group, same && view->quorate);
}

void group_join(struct group *group, const struct group_events *events)
{
	static const struct membership_events membership_events = {changed, received};
	group->events = events;
	if (group->membership != NULL)
		group->membership->join(group->membership, &membership_events, group);
}
