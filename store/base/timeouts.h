/* The one table of timeouts. All are in milliseconds. */
#pragma once

/* journal/ and engine/ */
#define JOURNAL_SEAL_MS 100     /* quiet time before an empty batch vouches for the last one (E2) */
#define CHECKPOINT_IDLE_MS 5000 /* quiet time before a checkpoint that nothing else asks for */

/* io/ */
#define DISK_LOCK_WAIT_MS 3000 /* for the I/O of a killed daemon to end and its locks to go */

/* wire/ */
#define PEER_HEARTBEAT_MS 250 /* between signs of life from a peer that owes an answer */
#define PEER_SILENCE_MS 1500  /* without one, or without the end of a handshake, calls fail */
#define PEER_STALL_MS 5000    /* for a caller to take some of the answers that wait for it */
#define PEER_REDIAL_MS 50     /* between attempts to connect */
#define PEER_LOG_MS 30000     /* before a refusal is logged again */

/* client/ and tgt-backend/ */
#define CLIENT_DEADLINE_MS 10000 /* every request is answered by then; hosts wait for 15 s (P4) */
#define SESSION_REFRESH_MS 1000  /* between a client's refreshes */
#define SESSION_IDLE_MS 10000    /* after which an owner may forget a session that is not used */

/* cluster/ */

/* replicate/ */

/* volume/ and node/ */

/* admin/ */
