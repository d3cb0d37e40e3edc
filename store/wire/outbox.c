#include "wire/outbox.h"

#include "wire/frame.h"

#include <errno.h>

#define PARTS_MIN 16

static void make_room(struct outbox *outbox)
{
	size_t count = outbox->end - outbox->first;
	if (outbox->first > count) {
		memcpy(outbox->parts, outbox->parts + outbox->first, count * sizeof(struct slice));
		outbox->first = 0;
		outbox->end = count;
		return;
	}
	outbox->capacity = max_u64(PARTS_MIN, 2 * outbox->capacity);
	outbox->parts =
		HEAP_RESIZE_ARRAY(outbox->heap, outbox->parts, struct slice, outbox->capacity);
}

static void add_part(struct outbox *outbox, struct slice part)
{
	outbox->added_bytes += part.size_bytes;
	if (outbox->end > outbox->first) {
		struct slice *last = &outbox->parts[outbox->end - 1];
		if (part.buffer != NULL && last->buffer == part.buffer &&
		    last->bytes + last->size_bytes == part.bytes) {
			last->size_bytes += part.size_bytes;
			return;
		}
	}
	if (outbox->end == outbox->capacity)
		make_room(outbox);
	outbox->parts[outbox->end++] = slice_hold(part);
}

static struct slice after(struct slice slice, size_t skipped_bytes)
{
	return slice_part(slice, skipped_bytes, slice.size_bytes - skipped_bytes);
}

void outbox_add(struct outbox *outbox, const struct message *message)
{
	size_t head_bytes = frame_head_bytes(message);
	if (outbox->head_room.size_bytes < head_bytes) {
		slice_release(&outbox->head_room);
		outbox->head_room = slice_new(outbox->heap, round_up(head_bytes, BUFFER_ALIGNMENT));
	}
	frame_encode(message, outbox->head_room.bytes);
	add_part(outbox, slice_part(outbox->head_room, 0, head_bytes));
	outbox->head_room = after(outbox->head_room, head_bytes);
	if (message->data.size_bytes > 0)
		add_part(outbox, message->data);
}

static void consume(struct outbox *outbox, size_t size_bytes)
{
	outbox->sent_bytes += size_bytes;
	while (size_bytes > 0) {
		struct slice *part = &outbox->parts[outbox->first];
		if (size_bytes < part->size_bytes) {
			*part = after(*part, size_bytes);
			return;
		}
		size_bytes -= part->size_bytes;
		slice_release(part);
		outbox->first++;
	}
	if (outbox->first == outbox->end)
		outbox->first = outbox->end = 0;
}

int outbox_send(struct outbox *outbox, struct io_socket *socket)
{
	while (outbox->first < outbox->end) {
		struct iovec vector[IO_SOCKET_PARTS_MAX];
		uint32_t count =
			(uint32_t)min_u64(outbox->end - outbox->first, ARRAY_COUNT(vector));
		size_t offered_bytes = 0;
		for (uint32_t i = 0; i < count; i++) {
			const struct slice *part = &outbox->parts[outbox->first + i];
			vector[i] = (struct iovec){part->bytes, part->size_bytes};
			offered_bytes += part->size_bytes;
		}
		ssize_t result = io_socket_send(socket, vector, count);
		if (result < 0)
			return result == -EAGAIN ? 0 : (int)-result;
		consume(outbox, (size_t)result);
		if ((size_t)result < offered_bytes)
			break;
	}
	return 0;
}

void outbox_release(struct outbox *outbox)
{
	for (size_t i = outbox->first; i < outbox->end; i++)
		slice_release(&outbox->parts[i]);
	slice_release(&outbox->head_room);
	heap_free(outbox->heap, outbox->parts);
	*outbox = (struct outbox){.heap = outbox->heap};
}
