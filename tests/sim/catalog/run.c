/* The `catalog` suite: set a cluster up, change its catalog under faults, and see it heal. */
#include "tests/sim/catalog/council.h"
#include "tests/sim/suites.h"
#include "tests/sim/world/corosync.h"
#include "tests/sim/world/network.h"

#include <stdio.h>

#define HEAL_NS (60000 * MS)
#define CALM_NS (5000 * MS)
#define DRIFT_PPM 45000

enum strike {
	STRIKE_KILL,
	STRIKE_POWER_CUT,
	STRIKE_STOP,
	STRIKE_FREEZE,
	STRIKE_TRAP,
	STRIKE_ISOLATE,
	STRIKE_SPLIT,
	STRIKE_ONE_WAY,
	STRIKE_LATE,
	STRIKE_LOSS,
	STRIKE_COROSYNC,
	STRIKE_REMOVE,
	STRIKE_COUNT
};

static struct councillor *anyone(struct council *council)
{
	ASSERT(council->count > 0);
	return &council->councillors[sim_below(council->sim, council->count)];
}

/* The leader, as often as not: most of what can go wrong goes wrong there. */
static struct councillor *victim(struct council *council)
{
	struct councillor *asked = anyone(council);
	if (asked->cluster == NULL || sim_one_in(council->sim, 2))
		return asked;
	struct cluster_facts facts;
	cluster_facts(asked->cluster, &facts);
	const struct catalog_member *leader =
		catalog_member(cluster_catalog(asked->cluster), facts.leader);
	for (uint32_t i = 0; i < council->count && leader != NULL; i++)
		if (strcmp(council->councillors[i].machine->name, leader->name) == 0)
			return &council->councillors[i];
	return asked;
}

static void cut(struct network *network, enum strike kind, uint64_t side)
{
	if (kind != STRIKE_ISOLATE && sim_one_in(network->sim, 2))
		side = ~side;
	if (kind == STRIKE_SPLIT)
		side |= sim_random(network->sim);
	side &= (1ULL << network->sim->machine_count) - 1;
	network_cut(network, side, ~side);
	if (kind != STRIKE_ONE_WAY)
		network_cut(network, ~side, side);
}

static void strike(struct council *council, enum strike kind)
{
	struct sim *sim = council->sim;
	struct councillor *struck = victim(council);
	struct machine *machine = struck->machine;
	struct corosync_host *host = &council->corosync->hosts[machine->number];
	SIM_LOG(sim, SIM_STORY, "fault", "strike %d at %s", kind, machine->name);
	if (kind == STRIKE_KILL)
		process_kill(struck->io);
	else if (kind == STRIKE_POWER_CUT && machine->powered)
		machine_cut_power(machine);
	else if (kind == STRIKE_STOP)
		councillor_stop(struck);
	else if (kind == STRIKE_FREEZE && process_is_alive(struck->io))
		process_freeze(struck->io);
	else if (kind == STRIKE_TRAP)
		machine_set_trap(machine, 1 + sim_below(sim, FAULT_POWER_CUT),
				 1 + sim_below(sim, 6));
	else if (kind >= STRIKE_ISOLATE && kind <= STRIKE_ONE_WAY)
		cut(sim->network, kind, 1ULL << machine->number);
	else if (kind == STRIKE_LATE)
		*(sim_one_in(sim, 2) ? &host->late_until_ns : &host->deaf_until_ns) =
			sim->now_ns + sim_scale(sim, 50 * MS, 8000 * MS);
	else if (kind == STRIKE_LOSS)
		host->loss_one_in = (uint32_t)sim_scale(sim, 1, 30);
	else if (kind == STRIKE_COROSYNC)
		host->is_stopped = true;
	else if (kind == STRIKE_REMOVE)
		motion_remove_member(struck);
}

/* What an operator would do for it. */
static void mend(struct councillor *councillor)
{
	struct council *council = councillor->council;
	struct corosync_host *host = &council->corosync->hosts[councillor->machine->number];
	host->is_stopped = false;
	host->loss_one_in = 0;
	machine_set_trap(councillor->machine, FAULT_NONE, 0);
	if (process_is_alive(councillor->io) && councillor->io->frozen)
		process_thaw(councillor->io);
	if (councillor_listens(councillor)) {
		struct cluster_facts facts;
		cluster_facts(councillor->cluster, &facts);
		if (facts.condition == CLUSTER_FAILED)
			councillor_stop(councillor);
		else if (facts.condition == CLUSTER_REMOVED)
			councillor_wipe(councillor);
		else if (facts.condition == CLUSTER_NO_MEMBER)
			councillor_command(anyone(council), CLUSTER_ADD, councillor->machine->name);
	}
	councillor_start(councillor);
}

static bool is_well(const struct councillor *councillor, uint64_t *index)
{
	if (!councillor_listens(councillor) || !cluster_is_ready(councillor->cluster) ||
	    councillor->proposal_count > 0 || councillor->is_commanding)
		return false;
	struct cluster_facts facts;
	cluster_facts(councillor->cluster, &facts);
	const struct catalog *catalog = cluster_catalog(councillor->cluster);
	uint32_t self = cluster_identity(councillor->cluster).member;
	for (uint32_t i = 0; i < catalog->family_count; i++) {
		const struct catalog_family *family = catalog->families[i];
		if (family->owner == self &&
		    !cluster_may_serve(councillor->cluster, family->id, family->term))
			return false;
	}
	*index = *index == 0 ? facts.index : *index;
	return facts.condition == CLUSTER_ACTIVE && facts.has_lease && facts.index == *index &&
	       facts.heard.count == councillor->council->count &&
	       catalog_voter_count(catalog) == facts.heard.count &&
	       !catalog_member(catalog, self)->away;
}

/* The index at which all are, or 0 if any is not well. */
static uint64_t common_index(const struct council *council)
{
	uint64_t index = 0;
	for (uint32_t i = 0; i < council->count; i++)
		if (!is_well(&council->councillors[i], &index))
			return 0;
	return index;
}

static void heal(struct council *council)
{
	struct sim *sim = council->sim;
	SIM_LOG(sim, SIM_STORY, "fault", "the faults end");
	network_heal(sim->network);
	uint64_t end_ns = sim->now_ns + HEAL_NS;
	do {
		SIM_CHECK(sim, sim->now_ns < end_ns, "the cluster does not heal");
		for (uint32_t i = 0; i < council->count; i++)
			mend(&council->councillors[i]);
		sim_run_for(sim, 300 * MS);
	} while (common_index(council) == 0);
}

static void rage(struct council *council)
{
	struct sim *sim = council->sim;
	uint32_t weights[STRIKE_COUNT];
	for (int i = 0; i < STRIKE_COUNT; i++)
		weights[i] = sim_one_in(sim, 3) ? 0 : (uint32_t)sim_scale(sim, 1, 10);
	weights[STRIKE_ISOLATE]++;
	/* A member that loses its catalog is a voter gone for good, so none may go beside it. */
	uint32_t wipe_turn =
		council->count >= 3 && sim_one_in(sim, 4) ? sim_below(sim, 200) : UINT32_MAX;
	if (wipe_turn != UINT32_MAX)
		weights[STRIKE_REMOVE] = 0;

	uint64_t pace_ns = sim_scale(sim, 20 * MS, 400 * MS);
	for (uint32_t turn = 0; turn < 2400 / (council->count + 4); turn++) {
		for (uint32_t burst = sim_below(sim, 3); burst > 0; burst--)
			motion_make(anyone(council));
		sim_run_for(sim, sim_scale(sim, 50 * US, 5 * MS));
		if (turn == wipe_turn)
			councillor_wipe(victim(council));
		if (sim_one_in(sim, 8))
			strike(council, sim_weighted(sim, weights, STRIKE_COUNT));
		for (uint32_t i = 0; i < council->count; i++)
			if (sim_one_in(sim, 12))
				mend(&council->councillors[i]);
		if (sim_one_in(sim, 20))
			network_heal(sim->network);
		sim_run_for(sim, sim_below(sim, pace_ns));
	}
}

static void await_command(struct councillor *councillor, enum cluster_command_kind kind)
{
	struct sim *sim = councillor->council->sim;
	councillor_command(councillor, kind, "");
	SIM_AWAIT(sim, !councillor->is_commanding, HEAL_NS);
	SIM_CHECK(sim, councillor->command.error.status == STATUS_OK, "command %d failed: %s", kind,
		  councillor->command.error.message);
}

static bool have_heard_of_forcing(const struct council *council, uint32_t first)
{
	for (uint32_t i = first; i < council->count; i++) {
		const struct cluster *cluster = council->councillors[i].cluster;
		struct cluster_facts facts;
		cluster_facts(cluster, &facts);
		if (strstr(facts.problem, "forced") == NULL &&
		    cluster_catalog(cluster)->incarnation == 0)
			return false;
	}
	return true;
}

/* Half of the members or more go off, and the rest go on by the operator's word. */
static void force_quorum(struct council *council)
{
	struct sim *sim = council->sim;
	ASSERT(council->count >= 2);
	uint32_t left_count = 1 + sim_below(sim, council->count / 2);
	for (uint32_t i = left_count; i < council->count; i++)
		machine_cut_power(council->councillors[i].machine);
	sim_run_for(sim, CALM_NS);
	struct councillor *survivor = &council->councillors[0];
	SIM_CHECK(sim, !cluster_holds_lease(survivor->cluster), "a minority holds a lease");

	await_command(survivor, CLUSTER_FORCE_QUORUM);
	for (int i = 0; i < 10; i++)
		motion_make(survivor);
	sim_run_for(sim, CALM_NS);
	const struct catalog *catalog = cluster_catalog(survivor->cluster);
	for (uint32_t i = 0; i < catalog->family_count; i++)
		SIM_CHECK(sim, cluster_member_is_up(survivor->cluster, catalog->families[i]->owner),
			  "a volume has stayed with a node that is off");

	/* Those that come back, and have heard of it, do not go on among themselves. */
	if (sim_one_in(sim, 2)) {
		struct councillor *returner = &council->councillors[left_count];
		for (uint32_t i = left_count; i < council->count; i++)
			councillor_start(&council->councillors[i]);
		SIM_AWAIT(sim, have_heard_of_forcing(council, left_count), CALM_NS);
		for (uint32_t i = 0; i < left_count; i++)
			process_freeze(council->councillors[i].io);
		sim_run_for(sim, 2 * CALM_NS);
		SIM_CHECK(sim,
			  cluster_catalog(returner->cluster)->incarnation > 0 ||
				  !cluster_holds_lease(returner->cluster),
			  "the old incarnation goes on");
	}
	heal(council);
}

static void assemble(struct council *council)
{
	struct sim *sim = council->sim;
	table_init(&council->history, &sim->heap);
	table_init(&council->owners, &sim->heap);
	table_init(&council->volumes, &sim->heap);
	council->count =
		(uint32_t)(sim_one_in(sim, 40) ? sim_between(sim, 8, MEMBERS_MAX)
					       : sim_between(sim, 2, 5 + sim_below(sim, 3)));
	for (uint32_t i = 0; i < council->count; i++) {
		char name[8];
		snprintf(name, sizeof(name), "n%u", (uint8_t)i);
		struct councillor *councillor = &council->councillors[i];
		councillor->council = council;
		councillor->machine = machine_new(sim, name);
		machine_set_drift(councillor->machine,
				  (int64_t)sim_below(sim, 2 * DRIFT_PPM) - DRIFT_PPM);
		store_be(councillor->disk.bytes, 8, sim_random(sim));
	}
	council->corosync = corosync_new(sim);
	for (uint32_t i = 0; i < council->count; i++)
		councillor_start(&council->councillors[i]);

	struct councillor *first = anyone(council);
	struct councillor *rival = anyone(council);
	if (rival != first)
		councillor_command(rival, CLUSTER_INIT, "");
	councillor_command(first, CLUSTER_INIT, "");
	SIM_AWAIT(sim, !first->is_commanding && !rival->is_commanding, HEAL_NS);
	SIM_CHECK(sim,
		  first->command.error.status == STATUS_OK ||
			  rival->command.error.status == STATUS_OK,
		  "init failed: %s", first->command.error.message);
	heal(council);
}

static bool owns_nothing(const struct councillor *witness, uint32_t member)
{
	return !cluster_member_is_up(witness->cluster, member) &&
	       catalog_owned_count(cluster_catalog(witness->cluster), member) == 0;
}

/* One node goes on running and answering, but can take no part; and nobody restarts it. */
static void cripple(struct council *council)
{
	struct sim *sim = council->sim;
	struct councillor *struck = &council->councillors[0];
	struct councillor *witness = &council->councillors[1];
	uint32_t member = cluster_identity(struck->cluster).member;
	if (sim_one_in(sim, 2))
		machine_break(struck->machine, COUNCIL_STATE_DIR, true);
	else
		council->corosync->hosts[0].deaf_until_ns = sim->now_ns + HEAL_NS / 2;
	motion_make(witness);
	SIM_CHECK(sim, SIM_AWAIT(sim, owns_nothing(witness, member), HEAL_NS / 3),
		  "a node that can take no part stays in the view");
	machine_break(struck->machine, COUNCIL_STATE_DIR, false);
	heal(council);
}

static void dissolve(struct council *council)
{
	struct sim *sim = council->sim;
	for (uint32_t i = 0; i < council->count; i++)
		councillor_stop(&council->councillors[i]);
	for (uint32_t i = 0; i < council->count; i++) {
		struct councillor *councillor = &council->councillors[i];
		SIM_CHECK(sim, SIM_AWAIT(sim, councillor->has_stopped, HEAL_NS), "%s does not stop",
			  councillor->machine->name);
		process_exit(councillor->io);
	}
}

void suite_catalog(struct sim *sim)
{
	struct council *council = HEAP_NEW(&sim->heap, struct council);
	council->sim = sim;
	assemble(council);
	rage(council);
	heal(council);
	sim_run_for(sim, 2 * CALM_NS); /* for the last late events */
	heal(council);
	uint64_t index = common_index(council);
	sim_run_for(sim, CALM_NS);
	SIM_CHECK(sim, common_index(council) == index, "the cluster does not come to rest");
	if (sim_one_in(sim, 5))
		force_quorum(council);
	else if (council->count >= 3 && sim_one_in(sim, 5))
		cripple(council);
	motions_audit(council, cluster_catalog(council->councillors[0].cluster));
	SIM_LOG(sim, SIM_STORY, "catalog", "%lu changes landed", council->landed_count);
	dissolve(council);
}
