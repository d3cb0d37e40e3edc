/* The membership that never connects. */
#include "cluster/membership.h"

struct alone {
	struct membership membership;
	struct heap *heap;
};

static void join_nobody(struct membership *membership, const struct membership_events *events,
			void *context)
{
	(void)membership, (void)events, (void)context;
}

static void send_to_nobody(struct membership *membership, const uint8_t *bytes, size_t size_bytes)
{
	(void)membership, (void)bytes, (void)size_bytes;
}

static void close_alone(struct membership *membership)
{
	struct alone *alone = CONTAINER_OF(membership, struct alone, membership);
	heap_free(alone->heap, alone);
}

struct membership *membership_alone(struct io *io)
{
	struct alone *alone = HEAP_NEW(io_heap(io), struct alone);
	*alone = (struct alone){{join_nobody, send_to_nobody, close_alone}, io_heap(io)};
	return &alone->membership;
}
