/* Who is there, and a way to tell them all something: corosync, or the simulator's stand-in.
 *
 * Promise: little, and safety rests on none of it. A message goes, whole, to the other processes of
 *          the group (and maybe to its sender), in its sender's order. Messages may be lost, and
 *          events may be late. Once faults stop, the last `changed` is true and nothing is lost.
 * Context: the event loop only. No event comes inside a call, and no call is made to `close` inside
 *          an event. Only closing may block, briefly.
 */
#pragma once

#include "io/io.h"

#define MEMBERSHIP_PROCESSES_MAX 64
#define MEMBERSHIP_MESSAGE_BYTES_MAX (64 * KIB)

struct membership_view {
	bool connected; /* false, with nobody there, while corosync is not running */
	bool quorate;
	uint32_t count;
	uint64_t processes[MEMBERSHIP_PROCESSES_MAX]; /* this one too; any ids but 0 */
};

/* What they are given is lent. */
struct membership_events {
	void (*changed)(void *context, const struct membership_view *view);
	void (*received)(void *context, uint64_t process, const uint8_t *bytes, size_t size_bytes);
};

/* An implementation embeds this. */
struct membership {
	/* Joins the group, and again whenever it has to. `events` outlives the membership. */
	void (*join)(struct membership *membership, const struct membership_events *events,
		     void *context);
	/* Copies the bytes. Up to 32 MiB may be sent in one burst. */
	void (*send)(struct membership *membership, const uint8_t *bytes, size_t size_bytes);
	/* Leaves the group if it was joined, and frees the membership. No event follows. */
	void (*close)(struct membership *membership);
};

/* Nobody, and no corosync: for opening the state of a member that is not to take part. */
struct membership *membership_alone(struct io *io);
/* The CPG group of this host's corosync. Only in the real system: for node/main.c to call. */
struct membership *membership_corosync(struct io *io);
