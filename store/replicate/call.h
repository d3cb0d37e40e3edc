/* A call: one request from an owner to one copy, by a plain call if the disk is on this node.
 *
 * Promise: calls to one disk are served in order. One that fails or is given up is served before
 *          every later one, or never, so a later list shows what became of it (R5).
 * Context: the event loop only. `done` runs exactly once, and never inside call_send().
 * Failure: a call is given up, as STATUS_TIMEOUT, when its node leaves the view or its family is
 *          released; when the disk's calls have stalled for COPY_SLOW_MS, if the group can do
 * without it; and in any case after COPY_GIVE_UP_MS. Failures of the disk are noted in the route
 * before `done`.
 */
#pragma once

#include "replicate/page.h"

/* The reply is lent. */
typedef void (*call_done_fn)(void *context, struct route *route, const struct copy_reply *reply);

struct call {
	struct copy_job job;  /* the caller completes job.request */
	uint64_t space_bytes; /* what it may take of the disk's free space */

	/* private */
	struct list link;
	struct route *route;
	struct page *page;
	struct peer_call peer_call;
	uint32_t age_ticks;
	call_done_fn done; /* NULL once it is given up */
	void *context;
};

/* About an object of a page that the caller keeps pinned. */
struct call *call_new(struct page *page, uint32_t slot, struct route *route, enum copy_kind kind,
		      bool background);
/* Takes a reference to `data`, and copies the change with its chunk versions. */
void call_set_change(struct call *call, const struct change *change, struct slice data);
void call_send(struct call *call, call_done_fn done, void *context);

/* Every REPLICATE_TICK_MS. Age is counted in ticks, so that a frozen owner blames no copy. */
void calls_tick(struct owner *owner);
/* Gives up the calls that no longer deserve waiting for, and probes the suspect routes. */
void calls_review(struct owner *owner, bool may_probe);
/* Forgets the calls to other nodes, all of which have been given up. Those to this node's disks end
 * by themselves. */
void calls_abandon(struct owner *owner);
