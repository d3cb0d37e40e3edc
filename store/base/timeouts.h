/* The one table of timeouts. All are in milliseconds. */
#pragma once

/* journal/ and engine/ */
#define JOURNAL_SEAL_MS 100     /* quiet time before an empty batch vouches for the last one (E2) */
#define CHECKPOINT_IDLE_MS 5000 /* quiet time before a checkpoint that nothing else asks for */

/* io/ */
#define DISK_LOCK_WAIT_MS 3000 /* for the I/O of a killed daemon to end and its locks to go */

/* wire/ */

/* client/ and tgt-backend/ */
#define CLIENT_DEADLINE_MS 10000 /* every request is answered by then; hosts wait for 15 s (P4) */
#define SESSION_REFRESH_MS 1000  /* between a client's refreshes */
#define SESSION_IDLE_MS 10000    /* after which an owner may forget a session that is not used */

/* cluster/ */

/* replicate/ */

/* volume/ and node/ */

/* admin/ */
