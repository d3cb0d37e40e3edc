/* The file `watermark` on each disk of a lone node: how far the catalog had come when the disk was
 * last used. It shows up a state_dir that has been put back to an earlier time, whose terms and
 * current sets would destroy data. In a cluster, the other members stand for the catalog instead.
 *
 * Promise: little. It never runs ahead of the durable catalog, and is written soon after each change
 *          but not synced; one that is absent or damaged says nothing.
 * Context: the event loop only. Reading and opening block.
 */
#pragma once

#include "io/file.h"

/* A place in the catalog's history. */
struct watermark_level {
	uint64_t epoch;
	uint64_t index;
};

static inline bool watermark_is_below(struct watermark_level a, struct watermark_level b)
{
	return a.epoch != b.epoch ? a.epoch < b.epoch : a.index < b.index;
}

/* Zero if the folder has none for that disk. Changes nothing. */
struct watermark_level watermark_read(struct io *io, const char *folder, struct uuid disk);

struct watermark;

/* NULL, with a line in the log, if it cannot be made. */
struct watermark *watermark_open(struct io *io, const char *folder, struct uuid disk);
void watermark_raise(struct watermark *watermark, struct watermark_level level);
/* Calls `closed` later, once the last level is written. */
void watermark_close(struct watermark *watermark, void (*closed)(void *context), void *context);
