#include "wire/frame.h"

#include "base/checksum.h"

#define FRAME_MAGIC 0x5344 /* "SD" */
#define FLAG_REPLY 1U
#define HEAD_CHECKSUM_AT (FRAME_HEADER_BYTES - 4)

static uint32_t head_checksum(const uint8_t *head, size_t body_bytes)
{
	return checksum(checksum(0, head, HEAD_CHECKSUM_AT), head + FRAME_HEADER_BYTES, body_bytes);
}

void frame_encode(const struct message *message, uint8_t *head)
{
	size_t body_bytes = message->body.left_bytes;
	ASSERT(body_bytes <= MESSAGE_BODY_BYTES_MAX);
	ASSERT(message->data.size_bytes <= MESSAGE_DATA_BYTES_MAX);

	struct writer writer = writer_fixed(head, frame_head_bytes(message));
	put_u16(&writer, FRAME_MAGIC);
	put_u8(&writer, FRAME_VERSION);
	put_u8(&writer, message->is_reply ? FLAG_REPLY : 0);
	put_u16(&writer, message->type);
	put_u16(&writer, (uint16_t)message->status);
	put_u64(&writer, message->id);
	put_u32(&writer, (uint32_t)body_bytes);
	put_u32(&writer, (uint32_t)message->data.size_bytes);
	put_u32(&writer, checksum(0, message->data.bytes, message->data.size_bytes));
	put_u32(&writer, 0);
	put_bytes(&writer, message->body.bytes, body_bytes);
	store_be(head + HEAD_CHECKSUM_AT, 4, head_checksum(head, body_bytes));
}

/* Judged as soon as they are there, since a stranger may never send a whole header. */
static enum status check_opening(struct reader *reader, struct error *error)
{
	uint16_t magic = get_u16(reader);
	uint8_t version = get_u8(reader);
	if (reader->failed)
		return STATUS_OK;
	if (magic != FRAME_MAGIC)
		return error_set(error, STATUS_INVALID, "it does not speak sdstore's protocol");
	if (version != FRAME_VERSION)
		return error_set(error, STATUS_UNSUPPORTED,
				 "it speaks protocol version %u, and this program version %u. "
				 "Upgrade the older of the two",
				 version, FRAME_VERSION);
	return STATUS_OK;
}

enum status frame_decode(const uint8_t *bytes, size_t size_bytes, struct frame *frame,
			 struct error *error)
{
	*frame = (struct frame){0};
	struct reader reader = reader_of(bytes, size_bytes);
	enum status status = check_opening(&reader, error);
	if (status != STATUS_OK || size_bytes < FRAME_HEADER_BYTES)
		return status;

	uint8_t flags = get_u8(&reader);
	frame->message.is_reply = flags == FLAG_REPLY;
	frame->message.type = get_u16(&reader);
	uint16_t code = get_u16(&reader);
	frame->message.status = code < STATUS_COUNT ? (enum status)code : STATUS_FAILED;
	frame->message.id = get_u64(&reader);
	size_t body_bytes = get_u32(&reader);
	frame->data_bytes = get_u32(&reader);
	frame->data_checksum = get_u32(&reader);
	uint32_t expected = get_u32(&reader);

	if (body_bytes > MESSAGE_BODY_BYTES_MAX || frame->data_bytes > MESSAGE_DATA_BYTES_MAX)
		return error_set(error, STATUS_INVALID,
				 "a message with a body of %zu bytes and %zu of data is too large",
				 body_bytes, frame->data_bytes);
	if (reader.left_bytes < body_bytes)
		return STATUS_OK;
	if (head_checksum(bytes, body_bytes) != expected)
		return error_set(error, STATUS_INVALID, "a message fails its checksum");
	if (flags > FLAG_REPLY)
		return error_set(error, STATUS_UNSUPPORTED,
				 "a message has the unknown flags 0x%02x", flags);
	frame->message.body = reader_of(reader.bytes, body_bytes);
	frame->head_bytes = FRAME_HEADER_BYTES + body_bytes;
	return STATUS_OK;
}
