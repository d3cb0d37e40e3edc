/* The `clean` suite's world: the read cache on a real engine, between a client that checks every
 * read and a model of the copies. The model does all that block.h allows, and often: it answers out
 * of order, fails changes that have happened, and undoes ones that reads have seen.
 */
#pragma once

#include "cache/clean.h"
#include "tests/sim/world/machine.h"

#define READER_OBJECTS 16
#define READER_LAYER 1

struct model_object {
	struct version version;
	struct version chunk_versions[OBJECT_CHUNKS];
	uint32_t writes[OBJECT_BLOCKS]; /* the one that each block has; 0 for none */
};

struct reader_world {
	struct sim *sim;
	struct machine *machine;
	struct engine_options options;
	uint64_t memory_bytes;

	struct io *io;
	struct cluster *cluster;
	struct engine *engine;
	struct clean_cache *clean;
	struct block_device *device;
	struct list calls;   /* the client's, in flight */
	uint32_t call_count; /* of those */
	struct cluster_proposal proposal;
	bool is_waiting;
	bool is_released;

	struct block_device copies;
	struct model_object objects[READER_OBJECTS];
	struct version last_version;
	uint32_t write_count;
	uint32_t failure_one_in;
	uint64_t delay_ns;
	struct list errands; /* the copies', in flight */
	uint64_t fetched_blocks;
};

/* copies.c */
void copies_init(struct reader_world *world);
/* The process has died: what was in flight has happened, or never will. */
void copies_forget(struct reader_world *world);
/* Behind the cache's back, as under another owner. */
void copies_write(struct reader_world *world, uint32_t index, uint32_t first_block,
		  uint32_t block_count);

/* client.c */
/* Does nothing if that would break the range locks. */
void reader_submit(struct reader_world *world, enum block_operation operation, uint32_t index,
		   uint32_t first_block, uint32_t block_count);
/* Until nothing is in flight, or the process has died. */
void reader_await(struct reader_world *world);
