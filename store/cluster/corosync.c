/* The loop's side of the corosync adapter: a membership over the queues of corosync_session.h. */
#include "base/timeouts.h"
#include "cluster/corosync_session.h"
#include "io/poller.h"

#include <stdlib.h>

struct corosync {
	struct membership membership;
	struct io *io;
	const struct membership_events *events;
	void *context;
	struct corosync_session *session;
	struct io_watch watch;
	struct io_timer retry;
};

static struct corosync *corosync_of(struct membership *membership)
{
	return CONTAINER_OF(membership, struct corosync, membership);
}

static void deliver(struct io_watch *watch, unsigned events)
{
	(void)events;
	struct corosync *corosync = CONTAINER_OF(watch, struct corosync, watch);
	struct list parcels;
	corosync_session_take(corosync->session, &parcels);
	LIST_FOR_EACH_SAFE (parcel, &parcels, struct parcel, link) {
		const void *bytes = parcel->bytes;
		if (parcel->kind == PARCEL_VIEW)
			corosync->events->changed(corosync->context, bytes);
		else if (parcel->kind == PARCEL_LOG)
			io_log(corosync->io, IO_LOG_WARNING, "%s", (const char *)bytes);
		else
			corosync->events->received(corosync->context, parcel->process, bytes,
						   parcel->size_bytes);
		free(parcel);
	}
}

static void start_session(struct io_timer *timer)
{
	struct corosync *corosync = CONTAINER_OF(timer, struct corosync, retry);
	struct error error;
	if (corosync_session_start(&corosync->session, &corosync->watch.fd, &error) == STATUS_OK) {
		io_watch(corosync->io, &corosync->watch, IO_SOCKET_READABLE, deliver);
		return;
	}
	io_log(corosync->io, IO_LOG_ERROR, "%s", error.message);
	io_timer_start(corosync->io, &corosync->retry, ROUND_STALL_MS, start_session);
}

static void join_group(struct membership *membership, const struct membership_events *events,
		       void *context)
{
	struct corosync *corosync = corosync_of(membership);
	corosync->events = events;
	corosync->context = context;
	start_session(&corosync->retry);
}

static void send_to_group(struct membership *membership, const uint8_t *bytes, size_t size_bytes)
{
	struct corosync *corosync = corosync_of(membership);
	if (corosync->session != NULL)
		corosync_session_send(corosync->session, bytes, size_bytes);
}

static void close_group(struct membership *membership)
{
	struct corosync *corosync = corosync_of(membership);
	io_timer_stop(&corosync->retry);
	if (corosync->session != NULL) {
		io_watch(corosync->io, &corosync->watch, 0, deliver);
		corosync_session_end(corosync->session);
	}
	heap_free(io_heap(corosync->io), corosync);
}

struct membership *membership_corosync(struct io *io)
{
	struct corosync *corosync = HEAP_NEW(io_heap(io), struct corosync);
	corosync->membership = (struct membership){join_group, send_to_group, close_group};
	corosync->io = io;
	return &corosync->membership;
}
