/* A thread that makes every call into libcpg and libquorum, and two queues to and from it.
 *
 * Connecting, joining and leaving wait for corosync's answer with no time limit, so a frozen
 * corosync would freeze the caller. For the same reason this is no io_worker: the daemon must be
 * able to stop without it.
 *
 * Promise: it connects, and connects again, for as long as it runs. A queue that is full drops
 *          messages, which the cluster copes with; it never drops a view.
 */
#pragma once

#include "cluster/membership.h"

enum parcel_kind {
	PARCEL_MESSAGE,
	PARCEL_VIEW, /* a struct membership_view */
	PARCEL_LOG,  /* a terminated line */
};

struct parcel {
	struct list link;
	enum parcel_kind kind;
	uint64_t process;
	size_t size_bytes;
	uint64_t bytes[];
};

struct corosync_session;

/* `ready_fd` is readable while parcels wait. */
enum status corosync_session_start(struct corosync_session **session, int *ready_fd,
				   struct error *error);
void corosync_session_send(struct corosync_session *session, const uint8_t *bytes,
			   size_t size_bytes);
/* Makes `parcels` a list of all that wait. The caller free()s each. */
void corosync_session_take(struct corosync_session *session, struct list *parcels);
/* Sends what it can and leaves the group. Waits for that no longer than COROSYNC_LEAVE_MS. */
void corosync_session_end(struct corosync_session *session);
