/* A stand-in for corosync on every machine, behind cluster/membership.h.
 *
 * Machines that reach each other both ways form a ring, some time after the network has changed.
 * Until then, messages across a cut are lost without a word. A frozen process stays in the group.
 */
#pragma once

#include "cluster/membership.h"
#include "tests/sim/world/sim.h"

struct corosync_host {
	bool is_stopped;        /* killed, though its machine runs */
	bool is_retired;        /* no longer in corosync.conf */
	uint64_t late_until_ns; /* its process hears of no change in the group before this */
	uint64_t deaf_until_ns; /* nor of anything else */
	uint32_t loss_one_in;   /* messages that its process misses */

	/* private */
	uint64_t ring;
	uint64_t process; /* as the group knows it, or 0 */
	struct group_member *member;
};

struct corosync {
	struct sim *sim;
	bool two_node;     /* one of two is quorate, too */
	uint64_t token_ns; /* the longest that a ring takes to change */
	struct corosync_host hosts[MACHINES_MAX];

	/* private */
	struct sim_event tick;
	uint64_t install_ns;
	uint64_t process_count;
};

/* Once all machines exist. */
struct corosync *corosync_new(struct sim *sim);
struct membership *corosync_membership(struct corosync *corosync, struct io *io);
