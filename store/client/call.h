/* One admin request to the local daemon, over a connection of its own.
 *
 * Promise: the request is sent at most once, and the call ends by its deadline.
 * Context: the event loop only. `done` runs later, with the connection closed.
 * Failure: without an answer the status is STATUS_UNREACHABLE or STATUS_TIMEOUT, and `error` says
 *          why. The daemon may have carried the request out all the same.
 */
#pragma once

#include "io/io.h"

struct client_call;
typedef void (*client_call_done_fn)(struct client_call *call);

/* Starts out zeroed. */
struct client_call {
	const char *socket_path; /* both are lent until completion */
	struct slice request;    /* JSON, of 1 to MESSAGE_DATA_BYTES_MAX bytes */
	uint64_t timeout_ms;

	/* results */
	enum status status;
	bool is_answered;   /* the status is the daemon's */
	struct slice reply; /* JSON with no terminator, or empty; the caller releases it */
	struct error error; /* if the status is not STATUS_OK and `reply` is empty */

	/* private */
	struct channel *channel;
	struct io_timer timer;
	client_call_done_fn done;
};

void client_call_start(struct io *io, struct client_call *call, client_call_done_fn done);
/* `done` is not called. Does nothing to a call that has ended. */
void client_call_cancel(struct client_call *call);
