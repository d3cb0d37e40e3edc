/* Locks on runs of a volume's blocks, shared or exclusive.
 *
 * Promise: fair. A lock is granted once no earlier one, held or waiting, conflicts with it; so
 *          nobody starves, and conflicting requests run in their order of arrival.
 * Context: the event loop only. The cost grows with the locks of one volume, which the limits on
 *          requests in flight keep to a few hundred.
 */
#pragma once

#include "io/io.h"

struct range_lock;
typedef void (*range_lock_fn)(struct range_lock *lock);

struct range_lock {
	uint64_t first_block;
	uint64_t end_block;
	bool exclusive;

	/* private */
	uint32_t blocker_count;
	struct list link;
	struct list granted_link;
	range_lock_fn granted;
};

struct range_locks {
	struct io *io;
	struct list all;     /* in order of arrival */
	struct list granted; /* not told yet */
	uint32_t exclusive_count;
	uint32_t blocked_count;
	struct io_task task;
};

void range_locks_init(struct range_locks *locks, struct io *io);
/* With no lock left. */
void range_locks_destroy(struct range_locks *locks);

/* True if the lock is held at once. Otherwise `granted` is called later. */
bool range_lock(struct range_locks *locks, struct range_lock *lock, range_lock_fn granted);
/* Gives up a lock, held or waiting. Does nothing to one that is neither. */
void range_unlock(struct range_locks *locks, struct range_lock *lock);
