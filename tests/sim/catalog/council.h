/* The `catalog` suite's world: nodes that are only store/cluster and its peers, with no disks or
 * volumes behind them. That makes room for far more changes and rounds than whole nodes see.
 */
#pragma once

#include "base/table.h"
#include "cluster/cluster.h"
#include "tests/sim/world/machine.h"

#define COUNCIL_STATE_DIR "/state"

struct councillor {
	struct council *council;
	struct machine *machine;
	struct io *io;
	struct peers *peers;
	struct cluster *cluster; /* NULL unless it runs */
	struct cluster_watch watch;
	struct uuid disk;
	bool is_stopping;
	bool has_stopped;
	uint32_t proposal_count; /* in flight */
	struct cluster_command command;
	bool is_commanding;
};

struct council {
	struct sim *sim;
	struct corosync *corosync;
	uint32_t count;
	struct councillor councillors[MEMBERS_MAX];

	struct table history; /* a digest of the catalog at each index */
	struct table owners;  /* the highest term of each family, and whose it is */
	struct table volumes; /* what the answers to proposals say of each */
	uint64_t number;      /* makes names and sizes unique */
	uint64_t landed_count;
};

/* councillor.c */
void councillor_start(struct councillor *councillor);
/* Hands over and stops; the process is ended by the next councillor_start(). */
void councillor_stop(struct councillor *councillor);
void councillor_wipe(struct councillor *councillor);
/* It runs, and can be asked something. */
bool councillor_listens(const struct councillor *councillor);
void councillor_command(struct councillor *councillor, enum cluster_command_kind kind,
			const char *name);

/* motions.c */
/* Proposes some change to some volume. */
void motion_make(struct councillor *councillor);
void motion_remove_member(struct councillor *councillor);
/* Every change that was answered with success shows in the catalog. */
void motions_audit(struct council *council, const struct catalog *catalog);

/* minutes.c: one history for all nodes, and no node serves what another has been given. */
void minutes_take(struct councillor *councillor, unsigned events);
