/* The collector: removes from this node's disks the objects of deleted layers, and the copies that
 * are neither current nor targets.
 *
 * Promise: it never touches a copy that is being built. It asks the catalog just before each
 *          removal; a build starts only once this node's catalog names the disk as a target, and
 *          its result is refused if placement has moved since (catchup.h).
 * Context: the event loop only. It works on one page at a time.
 * Failure: what it cannot remove is tried again later.
 */
#pragma once

#include "replicate/copy.h"

#define COLLECT_BATCH 128

struct surplus {
	struct uuid disk;
	uint64_t layer;
	uint32_t group;
};

struct collector {
	struct copies *copies;
	struct io_timer timer;
	bool running;
	bool soon; /* the timer is set for COLLECT_DELAY_MS, or will be after this run */
	bool closed;

	struct surplus batch[COLLECT_BATCH]; /* the last is being worked on */
	uint32_t batch_count;
	uint32_t page;
	uint32_t job_count;

	uint64_t collected_objects;
};

void collector_open(struct collector *collector, struct copies *copies);
/* Starts nothing more. The jobs that it has end before `copies` has closed. */
void collector_close(struct collector *collector);
/* The catalog or the disks have changed. */
void collector_wake(struct collector *collector);
