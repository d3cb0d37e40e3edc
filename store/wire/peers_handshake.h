/* The handshake that opens every connection between two daemons. docs/failures.md has its bytes.
 *
 * Promise: it succeeds only if both ends hold the cluster key. Until then nothing is read but
 *          three records of fixed size, and nothing past them is taken from the socket.
 * Context: the event loop only. The caller times it out, and closes the socket.
 */
#pragma once

#include "base/text.h"
#include "io/socket.h"
#include "wire/peers.h"

#define PEER_PROTOCOL_VERSION 1
#define HANDSHAKE_HELLO_BYTES 110
#define HANDSHAKE_PROOF_BYTES 57
#define HANDSHAKE_VERDICT_BYTES 33
#define HANDSHAKE_BYTES                                                                            \
	(2 * HANDSHAKE_HELLO_BYTES + HANDSHAKE_PROOF_BYTES + HANDSHAKE_VERDICT_BYTES)

struct handshake_secret {
	char cluster_name[NAME_BYTES];
	uint8_t key[CLUSTER_KEY_BYTES];
};

/* Who calls whom, and for what. */
struct handshake_claim {
	struct uuid cluster;
	uint32_t caller;
	uint32_t callee;
	uint8_t service;
};

/* The numbers are sent. */
enum handshake_verdict {
	HANDSHAKE_ACCEPTED = 0,
	HANDSHAKE_WRONG_KEY = 1,
	HANDSHAKE_NOT_A_MEMBER = 2, /* the callee */
	HANDSHAKE_OTHER_CLUSTER = 3,
	HANDSHAKE_OTHER_MEMBER = 4,
	HANDSHAKE_UNKNOWN_CALLER = 5,
	HANDSHAKE_UNKNOWN_SERVICE = 6,
	HANDSHAKE_VERDICT_COUNT
};

struct handshake;

struct handshake_events {
	/* Only for the callee, once the caller has proved the key. */
	enum handshake_verdict (*judge)(struct handshake *handshake);
	/* `error` is NULL on success. STATUS_UNREACHABLE is a broken connection; any other status
	 * is a refusal. The handshake may be freed in here. */
	void (*ended)(struct handshake *handshake, const struct error *error);
};

struct handshake {
	struct io_socket *socket;
	const struct handshake_secret *secret;
	const struct handshake_events *events;
	bool is_caller;
	struct handshake_claim claim; /* the caller gives it, and the callee learns it */

	/* private */
	struct io *io;
	unsigned record;   /* the one being sent or received */
	size_t done_bytes; /* of the transcript */
	uint8_t transcript[HANDSHAKE_BYTES];
};

void handshake_start(struct io *io, struct handshake *handshake);
