/* The volumes that this node owns: taken up and given up as the catalog says.
 *
 * Promise: a session is issued or refreshed only under the lease (R7), and lasts no longer than the
 *          term in which it was issued.
 * Context: the event loop only.
 */
#pragma once

#include "cache/cache.h"
#include "replicate/replicate.h"
#include "volume/volume.h"

struct owner;

typedef void (*owner_done_fn)(void *context);

struct owner *owner_open(struct io *io, struct cluster *cluster, struct replicate *replicate,
			 struct cache *cache);
/* Takes no more requests, gives those in flight VOLUME_DRAIN_MS to end, and gives every family up.
 * Then `released` is called: the time to ask the catalog for a handover. */
void owner_release_all(struct owner *owner, owner_done_fn released, void *context);
/* After that. Frees the owner once the last request has ended. */
void owner_stop(struct owner *owner, owner_done_fn stopped, void *context);

/* After each cluster event, and after replicate_cluster_changed() and cache_cluster_changed(). */
void owner_cluster_changed(struct owner *owner);

/* NULL unless this node serves it. Good until the caller returns to the event loop. */
struct volume *owner_volume(const struct owner *owner, struct uuid id);
/* Answers an OPEN, REFRESH or CLOSE that came through the member `gateway`. */
struct reply owner_answer(struct volume *volume, const struct request *request, uint32_t gateway);

/* What an admin command asks a volume's owner. The numbers are sent. */
enum owner_ask {
	OWNER_IS_UNUSED = 0,   /* STATUS_BUSY if it has a session */
	OWNER_HOLD_UNUSED = 1, /* likewise; if it has none, it gives none for ADMIN_PROPOSAL_MS */
	OWNER_FLUSH = 2,
};

struct flush_ticket {
	uint64_t term; /* one of another term, or of 0, starts a new flush */
	uint64_t number;
};

struct owner_question {
	struct uuid volume;
	enum owner_ask ask;
	struct flush_ticket ticket;
};

struct owner_verdict {
	enum status
		status; /* STATUS_NOT_OWNER: ask again, since this node cannot tell, or not yet */
	struct session_census census;
	struct flush_ticket ticket;
	bool is_flushed;
	bool is_dirty; /* by the owner's catalog */
	struct cache_volume_report cache;
};

struct owner_verdict owner_judge(struct owner *owner, const struct owner_question *question);

struct owned_report {
	uint64_t used_bytes;
	uint32_t session_count;
	struct repair_report repair;
	struct cache_volume_report cache;
};

struct owned_report owner_report(const struct volume *volume);
