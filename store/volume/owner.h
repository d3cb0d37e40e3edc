/* The volumes that this node owns: taken up and given up as the catalog says.
 *
 * Promise: a session is issued or refreshed only under the lease (R7), and lasts no longer than the
 *          term in which it was issued.
 * Context: the event loop only.
 */
#pragma once

#include "cluster/cluster.h"
#include "replicate/replicate.h"
#include "volume/volume.h"

struct owner;

typedef void (*owner_done_fn)(void *context);

struct owner *owner_open(struct io *io, struct cluster *cluster, struct replicate *replicate);
/* Takes no more requests, gives those in flight VOLUME_DRAIN_MS to end, and gives every family up.
 * Then `released` is called: the time to ask the catalog for a handover. */
void owner_release_all(struct owner *owner, owner_done_fn released, void *context);
/* After that. Frees the owner once the last request has ended. */
void owner_stop(struct owner *owner, owner_done_fn stopped, void *context);

/* After each cluster event, and after replicate_cluster_changed(). */
void owner_cluster_changed(struct owner *owner);

/* NULL unless this node serves it. Good until the caller returns to the event loop. */
struct volume *owner_volume(const struct owner *owner, struct uuid id);
/* Answers an OPEN, REFRESH or CLOSE that came through the member `gateway`. */
struct reply owner_answer(struct volume *volume, const struct request *request, uint32_t gateway);

/* Before a deletion. STATUS_OK: it has no session, and gives none for ADMIN_PROPOSAL_MS if `hold`.
 * STATUS_BUSY: it has. STATUS_NOT_OWNER: ask again, since this node cannot tell, or not yet. */
enum status owner_check_unused(struct owner *owner, struct uuid id, bool hold,
			       struct session_census *census);

struct owned_report {
	uint64_t used_bytes;
	uint32_t session_count;
	struct repair_report repair;
};

struct owned_report owner_report(const struct volume *volume);
