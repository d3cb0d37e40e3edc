/* The checking writer: a multipath host that writes, unmaps and reads in the background, through
 * every gateway at once, and compares each read with what was acknowledged.
 *
 * Promise: a wrong byte, a torn block, or an answer that a host would not retry fails the test.
 *          Like a host, it logs in again when a connection ends, gives a silent one up after
 *          HOST_PATIENCE_MS, and tries a failed command on the next path.
 * Context: a thread of its own, which ends with the test. The LUN has 512-byte blocks and starts
 *          as zeros.
 */
#pragma once

#include "tests/system/initiator.h"

#define HOST_PATIENCE_MS 15000
#define CHECKER_PATHS_MAX 5

struct checker;

/* Fills the first `size_bytes` of the LUN, then keeps them under load. */
struct checker *checker_start(struct host *const *hosts, size_t host_count, int lun,
			      uint64_t size_bytes);
/* Returns once a good number of further writes through this host have been acknowledged. */
void checker_await(struct checker *checker, const struct host *host);
/* Starts no more commands, so that nothing can cover up a lost write before checker_verify(). */
void checker_hold(struct checker *checker);
void checker_resume(struct checker *checker);
/* Holds, lets the commands under way end, and compares everything through this host. */
void checker_verify(struct checker *checker, const struct host *host);
/* The longest that a command first sent to this host took, retries included, since the last call.
 */
uint64_t checker_take_stall_ms(struct checker *checker, const struct host *host);
