/* The contents of a metadata database: raw records in the order of their keys. */
#pragma once

#include "io/db.h"
#include "tests/sim/world/sim.h"

struct store_record {
	struct record_key key;
	size_t size_bytes;
	uint8_t bytes[];
};

struct store {
	struct sim *sim;
	struct store_record **records;
	size_t count;
	size_t capacity;
	uint64_t size_bytes;
	struct list undo; /* newest first: takes back the commits whose sync was taken out */
	bool garbled;     /* no longer a database at all */
};

struct store *store_new(struct sim *sim);
/* A durable commit makes the earlier ones durable too. */
void store_commit(struct store *store, const struct writer *records, bool durable);
void store_scan(const struct store *store, struct io_db_request *request);
void store_sync(struct store *store);
/* Takes back the latest of the commits that are not durable. */
void store_lose_cache(struct store *store);
/* Flips a bit of the value of the record at `index`. */
void store_damage(struct store *store, size_t index);
