/* The bytes that a channel has still to send. Heads are packed side by side in small buffers; data
 * stays where it is.
 */
#pragma once

#include "io/socket.h"
#include "wire/message.h"

struct outbox {
	struct heap *heap;
	struct slice *parts; /* those from `first` up to `end` are queued */
	size_t first;
	size_t end;
	size_t capacity;
	struct slice head_room; /* what is left of the buffer that takes the next head */
	uint64_t added_bytes;
	uint64_t sent_bytes;
};

static inline uint64_t outbox_queued_bytes(const struct outbox *outbox)
{
	return outbox->added_bytes - outbox->sent_bytes;
}

void outbox_add(struct outbox *outbox, const struct message *message);
/* Sends as much as the socket takes. Returns 0, or the errno of a broken connection. */
int outbox_send(struct outbox *outbox, struct io_socket *socket);
/* Drops what is queued and frees everything. */
void outbox_release(struct outbox *outbox);
