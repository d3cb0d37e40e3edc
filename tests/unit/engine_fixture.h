/* A real engine on real files in a folder of its own, driven one request at a time. */
#pragma once

#include "engine/engine.h"
#include "io/system.h"

#define FIXTURE_LAYER 7

struct engine_fixture {
	struct io *io;
	char folder[PATH_BYTES];
	char path[PATH_BYTES + 8];
	struct engine_options options;
	struct engine *engine;
	struct error error;
};

/* With a disk of 32 MiB and a journal of 1 MiB, not yet formatted. */
void fixture_create(struct engine_fixture *fixture);
void fixture_destroy(struct engine_fixture *fixture);
enum status fixture_format(struct engine_fixture *fixture);
enum status fixture_open(struct engine_fixture *fixture);
/* Cleanly, with a checkpoint. */
void fixture_stop(struct engine_fixture *fixture);
/* With no checkpoint, as a killed daemon leaves its disk. */
void fixture_abandon(struct engine_fixture *fixture);
/* Runs the loop for a while. */
void fixture_idle(struct engine_fixture *fixture, uint64_t wait_ms);

/* Each written block is filled with `fill`. */
enum status fixture_change(struct engine_fixture *fixture, const struct change *change,
			   uint8_t fill);
/* Writes on the object's present version, or erases if `fill` is 0. */
enum status fixture_write(struct engine_fixture *fixture, uint32_t index, uint32_t first_block,
			  uint32_t block_count, uint8_t fill);
/* The byte that fills all of the blocks; -1 if they differ, -2 if the read says they are corrupt.
 */
int fixture_read(struct engine_fixture *fixture, uint32_t index, uint32_t first_block,
		 uint32_t block_count);
struct object_summary fixture_summary(struct engine_fixture *fixture, uint32_t index);
struct engine_list fixture_list(struct engine_fixture *fixture, uint32_t group, uint32_t page);

/* The path of one of the disk's files; valid until the next call. */
const char *fixture_file(struct engine_fixture *fixture, const char *name);
