/* What a node keeps in state_dir: its identity, its promise, and the catalog.
 *
 * The catalog is kept twice: as committed, and as accepted, which is that and the `pending` records
 * of at most one entry whose fate is not known yet.
 *
 * Promise: a change shows in memory at once. All that was changed before a write began is stored in
 *          one commit, which holds only the records that changed; `durable` then says so.
 * Context: the event loop only. Opening and creating block.
 * Failure: after a failed write, or records that cannot be applied, `failure` is set, nothing more
 *          is stored, and only the committed catalog may be used.
 */
#pragma once

#include "cluster/catalog.h"
#include "cluster/position.h"
#include "io/db.h"

struct ledger_state {
	struct uuid node;
	uint32_t member; /* stays after the member is removed */
	uint64_t promised;
	struct position committed_at;
	struct position accepted_at;
	uint64_t accept_count; /* in this process; not stored */
};

struct ledger {
	struct ledger_state now;
	struct ledger_state durable;
	struct catalog committed;
	struct catalog accepted;
	struct writer pending;
	struct position fence;      /* the last stamp or change of voters that was accepted */
	uint64_t voters_changed_ms; /* or when the ledger was opened */
	struct error failure;

	/* private */
	struct io *io;
	char directory[PATH_BYTES];
	char path[PATH_BYTES + 16];
	struct io_db *db;
	uint64_t voters_hash;
	bool dirty;
	bool wanted; /* someone waits for what is dirty */
	bool busy;
	uint64_t busy_since_ms;
	struct writer unwritten;
	struct writer writing;
	struct ledger_state written;
	struct io_db_request request;
	void (*stored)(struct ledger *ledger);
};

/* Changes nothing. Without a database the ledger is empty. It is to be closed even on failure. */
enum status ledger_open(struct ledger *ledger, struct io *io, const char *directory,
			void (*stored)(struct ledger *ledger), struct error *error);
/* Makes the database and the node's identity if they are missing. */
enum status ledger_create(struct ledger *ledger, struct error *error);
/* Blocks until everything is stored. With no write in flight. */
enum status ledger_store_now(struct ledger *ledger, struct error *error);
/* With no write in flight. */
void ledger_close(struct ledger *ledger);

/* These are stored as soon as possible. */
void ledger_promise(struct ledger *ledger, uint64_t epoch);
void ledger_stamp(struct ledger *ledger, struct position position);
/* The next entry, once all before it is committed. */
void ledger_accept(struct ledger *ledger, struct position position, struct reader records);
/* Likewise, for records that the caller has applied to `accepted` already. */
void ledger_append(struct ledger *ledger, struct position position, struct reader records);
/* A decision of this node alone: accepted and committed at once. */
void ledger_impose(struct ledger *ledger, struct position position, struct reader records);

/* Takes another node's catalog in place of this one. ledger_stamp() must follow. */
void ledger_adopt(struct ledger *ledger, struct reader whole, struct position committed_at,
		  struct reader pending);
/* All that is accepted is committed. Storing that can wait: the next round would find it out. */
void ledger_commit(struct ledger *ledger);
void ledger_flush(struct ledger *ledger);

static inline bool ledger_has_failed(const struct ledger *ledger)
{
	return ledger->failure.status != STATUS_OK;
}

/* How long the write in flight has taken; 0 if there is none. */
uint64_t ledger_busy_ms(const struct ledger *ledger);
/* Whether `node` is the one voter, both as committed and as accepted. */
bool ledger_sole_voter(const struct ledger *ledger);

static inline struct reader reader_of_writer(const struct writer *writer)
{
	return reader_of(writer->bytes, writer->size_bytes);
}
