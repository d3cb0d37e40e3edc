/* The decisions of replication, as functions of values. */
#pragma once

#include "cluster/catalog_change.h"

/* What the owner knows of one disk of a current set. */
struct copy_facts {
	uint32_t disk;
	uint32_t member;
	bool healthy;
	bool is_target;
	bool broken; /* the catalog has it as missing or lost */
	bool draining;
};

struct set_facts {
	struct copy_facts copies[SET_DISKS_MAX];
	uint32_t count;
	uint32_t target_count;
	uint32_t wanted_copies;
	uint32_t min_copies;
};

/* A failed disk to drop because I/O waits on it (R2). 0 if there is none, or if those that work
 * are too few to go on with (R3). */
uint32_t decide_drop(const struct set_facts *facts);
/* The disk that leaves as a newcomer on `member` joins, or 0 if the set just grows. */
uint32_t decide_swap(const struct set_facts *facts, uint32_t member);
/* A disk that the set no longer needs, or 0. */
uint32_t decide_trim(const struct set_facts *facts);

/* Among the copies of an object, the position of the highest version below `ceiling`. An absent
 * object is a version like any other; a damaged one is none. `count` if there is no such copy. */
uint32_t decide_source(const struct version *versions, uint32_t count, struct version ceiling);

#define VERSION_CEILING ((struct version){UINT64_MAX, UINT64_MAX})

/* The install that makes a copy `to` equal to `from` (R6). It points to from->chunk_versions. */
struct change decide_install(struct object_id object, const struct object_summary *from,
			     const struct object_summary *to);

/* What the owner knows of a disk's free space. */
struct space {
	uint64_t free_bytes;
	uint64_t age_ms;         /* of that figure */
	uint64_t promised_bytes; /* to this node's changes in flight */
};

enum space_verdict {
	SPACE_ENOUGH,
	SPACE_UNSURE, /* ask again, or let the changes in flight end */
	SPACE_SHORT,
};

/* R9. Other owners draw on the same disk unseen, so an old figure counts for less, and the changes
 * in flight may take only a part of what is free. */
enum space_verdict decide_space(struct space space, uint64_t need_bytes);
/* What catch-up leaves free on a disk. */
uint64_t decide_margin_bytes(uint64_t capacity_bytes);
/* How long background work rests, while initiators are active, after a step that took `work_ns`. */
uint64_t decide_rest_ns(uint64_t work_ns);
