/* This node's disks: opened as startup.h decides, formatted when they are new, and kept in step
 * with the catalog.
 *
 * Context: the event loop only. Opening and formatting block it.
 * Failure: a disk that fails is reported to the catalog and closed, so that it can be unmounted.
 *          It is tried again at the next start.
 */
#pragma once

#include "cluster/cluster.h"
#include "config/config.h"
#include "node/startup.h"
#include "node/watermark.h"
#include "replicate/replicate.h"

struct disks;

struct disk {
	struct disks *disks;
	const struct config_disk *config;
	struct engine *engine; /* NULL unless it works */
	enum disk_finding finding;
	enum disk_action action;
	struct error problem;        /* cause and remedy, if it does not work */
	struct engine *closing;      /* after a failure, until it has stopped */
	struct watermark *watermark; /* only on a lone node */
};

struct disks {
	struct io *io;
	const struct config *config;
	struct cluster *cluster;
	struct replicate *replicate; /* from disks_start() until disks_halt() */
	struct disk each[CONFIG_DISKS_MAX];

	/* private */
	bool has_looked;
	uint64_t looked_revision;
	struct io_task task;
	uint32_t stopping_count;
	void (*stopped)(void *context);
	void *context;
};

/* Changes nothing. `given_up_path` is optional. After a failure, call disks_close(). */
enum status disks_open(struct disks *disks, struct io *io, const struct config *config,
		       struct cluster *cluster, const char *given_up_path, struct error *error);
/* For a node that runs alone, once it has its identity. */
enum status disks_format_new(struct disks *disks, struct error *error);
/* Before disks_start(). */
void disks_close(struct disks *disks);

void disks_start(struct disks *disks, struct replicate *replicate);
void disks_cluster_changed(struct disks *disks);
/* Now and then: notices the disks that have failed. */
void disks_tick(struct disks *disks);
/* It makes no more use of the cluster or of replication. */
void disks_halt(struct disks *disks);
/* Once replication has stopped. Writes the checkpoints. */
void disks_stop(struct disks *disks, void (*stopped)(void *context), void *context);

struct engine_options disk_engine_options(const struct config_disk *disk, uint64_t memory_bytes);

/* For disks_open.c and disks.c. */

/* Sets the finding, and the engine or the cause. */
void disk_inspect(struct disk *disk);
/* The catalog's disk at this place, unless that was found at another. */
const struct catalog_disk *disk_known(const struct disk *disk);
/* Sets the action, and adds the remedy to the cause. */
void disk_decide(struct disk *disk, bool is_given_up);
/* Closes its engine, if it has one, which has had no request. */
void disk_let_go(struct disk *disk);
struct watermark_level disks_catalog_level(const struct disks *disks);
