/* A route: the owner's way to one disk, here or on another node, and what it knows of that disk.
 *
 * Promise: a route stays valid until routes_free(). One whose call failed or took too long is not
 *          healthy until its old calls have ended and it has answered a probe.
 * Context: the event loop only.
 */
#pragma once

#include "base/timeouts.h"
#include "replicate/decide.h"
#include "replicate/owner.h"

struct route {
	struct table_link entry;
	struct list link;
	struct owner *owner;
	uint32_t disk;

	/* From the catalog and the view. */
	struct uuid uuid;
	uint32_t member;
	uint64_t run;
	uint64_t capacity_bytes;
	bool local;
	bool present; /* the disk works, and its node is in the view */
	bool broken;  /* missing or lost */
	bool lost;
	bool draining;
	bool restarted; /* its daemon has, since the families were last told */

	bool suspect;
	uint64_t failed_ms;     /* when it became suspect */
	uint32_t stalled_ticks; /* since its oldest call ended or became the oldest, or bulk data
				   came */
	struct list calls;
	uint32_t call_count;

	uint64_t free_bytes;
	uint64_t free_at_ms;
	bool free_wanted; /* it has been asked for since it was heard */
	uint64_t promised_bytes;
};

struct route_name {
	char text[PATH_BYTES + NAME_BYTES + 32];
};

struct route *route_of(struct owner *owner, uint32_t disk);
/* After a change of the catalog or the view. */
void routes_refresh(struct owner *owner);
/* With no call left. */
void routes_free(struct owner *owner);

static inline bool route_is_healthy(const struct route *route)
{
	return route->present && !route->suspect;
}

static inline uint64_t route_stalled_ms(const struct route *route)
{
	return (uint64_t)route->stalled_ticks * REPLICATE_TICK_MS;
}

/* It has failed, and the fault is not this node's own: an owner that hears nobody must not drop the
 * copies that the others can still reach. */
bool route_is_to_blame(const struct route *route);
void route_failed(struct route *route, enum status cause);
void route_recovered(struct route *route);
struct space route_space(const struct route *route, uint64_t now_ms);
/* "disk /srv/disk1 of node a" */
struct route_name route_name(const struct route *route);
