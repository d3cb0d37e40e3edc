#include "tests/sim/catalog/council.h"

#include "tests/sim/world/corosync.h"

#include <stdio.h>

static void changed(struct cluster_watch *watch, unsigned events)
{
	minutes_take(CONTAINER_OF(watch, struct councillor, watch), events);
}

static void ended(void *context)
{
	struct councillor *councillor = context;
	councillor->cluster = NULL;
	councillor->is_commanding = false;
	councillor->proposal_count = 0;
}

static void open_parts(struct io *io, void *context)
{
	struct councillor *councillor = context;
	struct machine *machine = councillor->machine;
	char address[IO_ADDRESS_BYTES];
	snprintf(address, sizeof(address), "192.0.2.%u:7400", machine->number + 1);
	struct peers_options peers = {"council", {1}, address, 16 * MIB};
	struct error error;
	SIM_CHECK(machine->sim, peers_open(io, &peers, &councillor->peers, &error) == STATUS_OK,
		  "%s", error.message);

	struct cluster_options options = {
		.state_dir = COUNCIL_STATE_DIR,
		.name = machine->name,
		.zone = machine->name,
		.rebuild_after_ms = 6000,
		.membership = corosync_membership(councillor->council->corosync, io),
		.peers = councillor->peers,
		.cluster_name = peers.cluster_name,
		.address = address,
		.key = {1},
	};
	struct cluster *cluster = NULL;
	uint64_t error_count = machine->error_count;
	if (cluster_open(io, &options, &cluster, &error) != STATUS_OK ||
	    cluster_start(cluster, &error) != STATUS_OK) {
		SIM_CHECK(machine->sim, machine->error_count > error_count, "%s cannot start: %s",
			  machine->name, error.message);
		return;
	}
	councillor->watch = (struct cluster_watch){0};
	cluster_watch(cluster, &councillor->watch, changed);
	cluster_set_disks(cluster, &(struct disk_report){"/disk", true, councillor->disk, GIB}, 1);
	councillor->cluster = cluster;
}

void councillor_start(struct councillor *councillor)
{
	if (councillor->has_stopped && process_is_alive(councillor->io))
		process_exit(councillor->io);
	if (process_is_alive(councillor->io))
		return;
	machine_boot(councillor->machine);
	councillor->is_stopping = false;
	councillor->has_stopped = false;
	councillor->io = process_start(councillor->machine, councillor->machine->name);
	councillor->io->ended = ended;
	councillor->io->context = councillor;
	if (process_call(councillor->io, open_parts, councillor) && councillor->cluster == NULL)
		process_kill(councillor->io);
}

static void stopped(void *context)
{
	struct councillor *councillor = context;
	SIM_CHECK(councillor->council->sim,
		  councillor->proposal_count == 0 && !councillor->is_commanding,
		  "%s stopped with a request unanswered", councillor->machine->name);
	councillor->cluster = NULL;
	peers_close(councillor->peers);
	councillor->has_stopped = true;
}

static void handed_over(void *context)
{
	struct councillor *councillor = context;
	cluster_stop(councillor->cluster, stopped, councillor);
}

static void begin_stop(struct io *io, void *context)
{
	(void)io;
	struct councillor *councillor = context;
	cluster_hand_over(councillor->cluster, handed_over, councillor);
}

bool councillor_listens(const struct councillor *councillor)
{
	return councillor->cluster != NULL && !councillor->is_stopping && !councillor->io->frozen;
}

void councillor_stop(struct councillor *councillor)
{
	if (!councillor_listens(councillor))
		return;
	councillor->is_stopping = true;
	process_call(councillor->io, begin_stop, councillor);
}

void councillor_wipe(struct councillor *councillor)
{
	struct sim *sim = councillor->council->sim;
	SIM_LOG(sim, SIM_STORY, "fault", "%s is wiped", councillor->machine->name);
	process_kill(councillor->io);
	machine_wipe(councillor->machine, COUNCIL_STATE_DIR);
	store_be(councillor->disk.bytes, 8, sim_random(sim));
}

static void commanded(struct cluster_command *command)
{
	struct councillor *councillor = CONTAINER_OF(command, struct councillor, command);
	councillor->is_commanding = false;
	SIM_LOG(councillor->council->sim, SIM_STORY, councillor->machine->name, "command %d: %s",
		command->kind, command->error.message);
}

static void begin_command(struct io *io, void *context)
{
	(void)io;
	struct councillor *councillor = context;
	cluster_command(councillor->cluster, &councillor->command, commanded);
}

void councillor_command(struct councillor *councillor, enum cluster_command_kind kind,
			const char *name)
{
	if (!councillor_listens(councillor) || councillor->is_commanding)
		return;
	councillor->is_commanding = true;
	councillor->command = (struct cluster_command){.kind = kind, .error.status = STATUS_FAILED};
	text_copy(councillor->command.name, NAME_BYTES, name);
	process_call(councillor->io, begin_command, councillor);
}
