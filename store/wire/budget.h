/* A limit on the memory that a server's connections hold: requests that arrive, are being served,
 * or whose answers wait to leave. It pushes back by not reading (E4).
 *
 * Promise: past the limit, a connection is read only while it holds less than a 32nd of it, so a
 *          greedy or stuck one starves nobody. Past twice the limit, only a connection's first
 *          message is read, and the rest of one that has begun. What a connection has left unread
 *          when its other end hangs up is never read: a successor may have overtaken it (R8).
 * Context: the event loop only.
 */
#pragma once

#include "wire/channel.h"

struct account;
/* The other end has hung up, or has held memory for too long and moved none of it. */
typedef void (*budget_evict_fn)(struct account *account);

struct budget {
	struct io *io;
	budget_evict_fn evict; /* calls account_hang_up() */
	struct io_timer timer; /* runs while there is an account */
	uint64_t limit_bytes;
	uint64_t held_bytes;
	unsigned pressure; /* how many times over the limit it is: 0, 1 or 2 */
	struct list accounts;
};

/* One connection's part. It stays open, after its channel has gone, until nothing is charged. */
struct account {
	struct budget *budget;
	struct list link;
	struct channel *channel;  /* NULL once it has hung up */
	struct io_socket *socket; /* the channel's */
	uint64_t charged_bytes;
	uint64_t arriving_bytes;
	uint64_t queued_bytes;
	bool has_asked;
	bool is_paused;
	bool is_deserted;    /* the other end hung up while it was paused */
	uint64_t sent_bytes; /* by the channel, at the last look for a stall */
	uint64_t moved_ms;
	uint64_t looked_ms;
};

void budget_init(struct budget *budget, struct io *io, uint64_t limit_bytes, budget_evict_fn evict);

/* Opens a channel on the socket. */
void account_open(struct account *account, struct budget *budget, struct io_socket *socket,
		  const struct channel_events *events, void *context);
/* Closes the channel. */
void account_hang_up(struct account *account);
/* True once it has hung up and nothing is charged: it has left the budget, and may be freed. */
bool account_is_closed(const struct account *account);

/* From the channel's `place`. */
void account_expect(struct account *account, uint64_t data_bytes);
/* For a request that has arrived; it takes the place of what was expected. */
void account_charge(struct account *account, uint64_t size_bytes);
/* After the answer has been given to the channel; and with 0, from the channel's `drained`. */
void account_refund(struct account *account, uint64_t size_bytes);
