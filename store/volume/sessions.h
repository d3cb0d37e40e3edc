/* The sessions of one volume under one owner (R8).
 *
 * Promise: a client has at most one session, and one that has ended never comes back.
 * Context: functions of their arguments alone. Times are on the owner's clock.
 */
#pragma once

#include "base/table.h"
#include "wire/request.h"

#define SESSIONS_MAX 1024

struct sessions {
	struct table table;
	uint64_t term;
	uint64_t next_number;
};

struct session_census {
	uint32_t count;
	uint32_t gateway; /* the member through which one of them came */
};

/* No earlier `sessions` of this volume and term has reached `first_number`. */
void sessions_init(struct sessions *sessions, struct heap *heap, uint64_t term,
		   uint64_t first_number);
void sessions_destroy(struct sessions *sessions);

/* Ends the client's earlier session. STATUS_STALE for an open that a later one has overtaken,
 * STATUS_BUSY at SESSIONS_MAX. */
enum status sessions_open(struct sessions *sessions, const struct request *open, uint32_t gateway,
			  uint64_t now_ms, struct session_id *id);
/* False if it has ended, or has not been used for SESSION_IDLE_MS. */
bool sessions_use(struct sessions *sessions, struct session_id id, uint64_t now_ms);
void sessions_close(struct sessions *sessions, struct session_id id);
struct session_census sessions_census(const struct sessions *sessions, uint64_t now_ms);
