/* One LMDB environment, with blocking calls that survive a damaged file.
 *
 * LMDB's own locks need a second file, which a full filesystem turns into a crash. So there are
 * none: after each commit the committer publishes a snapshot for scans, and before the next it
 * waits for the one scan that may still be reading the snapshot before that.
 *
 * Context: one scan and one commit can run at a time, on any threads; others wait their turn.
 * Failure: calls return 0, an errno, or one of LMDB's negative codes.
 */
#pragma once

#include "io/db.h"
#include "io/db_map.h"

#include <lmdb.h>
#include <pthread.h>

struct db_snapshot {
	MDB_txn *transaction;
	MDB_cursor *cursor;
	struct db_map map;
};

struct db_tree {
	MDB_env *environment;
	MDB_dbi table;
	pthread_mutex_t commit_turn;
	pthread_mutex_t scan_turn;

	pthread_mutex_t lock; /* over the rest; never held across I/O */
	pthread_cond_t scan_ended;
	struct db_snapshot snapshots[2];
	struct db_snapshot *published;
	struct db_snapshot *scanned; /* NULL between scans */
	int failure;                 /* once set, commits fail (E3) */
};

/* Sets up an empty file. The tree needs closing even if this fails. */
int db_tree_open(struct db_tree *tree, const char *path, uint64_t limit_bytes);
void db_tree_close(struct db_tree *tree);
uint64_t db_tree_used_bytes(const struct db_tree *tree);
/* Visits every record and free list, to see that they are all there. */
int db_tree_check(struct db_tree *tree);
int db_tree_scan(struct db_tree *tree, struct io_db_request *request);
int db_tree_commit(struct db_tree *tree, const struct writer *records);
