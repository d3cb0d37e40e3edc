/* What may follow the random faults, once the cluster has healed. */
#include "cluster/catalog.h"
#include "tests/sim/chaos/chaos.h"

#define CARRY_ON_NS (30 * SECOND)

/* The survivors' catalog is the latest, so nothing is lost. */
void chaos_force_quorum(struct chaos *chaos)
{
	struct fleet *fleet = &chaos->fleet;
	struct sim *sim = fleet->sim;
	struct host *survivor = fleet_pick_running(fleet);
	bool is_pair = host_catalog(survivor)->member_count <= 2;
	chaos_burst(chaos);
	for (struct host *host = fleet->hosts; host < fleet->hosts + fleet->host_count; host++)
		if (host != survivor && host->is_member)
			host_cut_power(host, FOREVER);
	sim_run_for(sim, 6 * SECOND);
	if (sim_one_in(sim, 3))
		machine_set_trap(survivor->machine, FAULT_POWER_CUT, sim_scale(sim, 1, 8));
	admin_ask(survivor, "{'command':'cluster force-quorum'}");
	sim_run_for(sim, sim_between(sim, 0, 6 * SECOND));
	for (struct host *host = fleet->hosts; host < fleet->hosts + fleet->host_count; host++)
		if (host->is_member)
			host->start_ns = sim->now_ns + sim_between(sim, 0, 4 * SECOND);
	/* A majority that came back and was kept from hearing of the force could not know of it. */
	chaos_rage(chaos, is_pair ? sim_between(sim, 0, 5) : 0);
}

static bool can_spare_a_node(const struct catalog *catalog)
{
	for (uint32_t i = 0; i < catalog->family_count; i++)
		if (min_u64(catalog->families[i]->copies, catalog_zone_count(catalog)) <=
		    catalog->families[i]->min_copies)
			return false;
	return catalog_voter_count(catalog) >= 3;
}

static void disable(struct host *host)
{
	static const char *const texts[] = {
		"its daemon is dead",  "its power is off",     "its daemon hangs",
		"it sends nothing",    "it receives nothing",  "its corosync is dead",
		"its disks hang",      "its filesystems fail", "its sockets stall",
		"its state_dir fails", "its corosync is deaf"};
	struct sim *sim = host->fleet->sim;
	struct corosync_host *corosync = &host->fleet->corosync->hosts[host->machine->number];
	uint32_t kind = sim_below(sim, ARRAY_COUNT(texts));
	SIM_LOG(sim, SIM_STORY, host->name, "* from now on %s", texts[kind]);
	host->corosync_ns = FOREVER;
	switch (kind) {
	case 0:
		host_kill(host, FOREVER);
		return;
	case 1:
		host_cut_power(host, FOREVER);
		return;
	case 2:
		host_freeze(host, FOREVER);
		return;
	case 3:
		network_cut(sim->network, host->bit, UINT32_MAX);
		return;
	case 4:
		network_cut(sim->network, UINT32_MAX, host->bit);
		return;
	case 5:
		corosync->is_stopped = true;
		return;
	case 6:
		machine_hang_disks(host->machine, CARRY_ON_NS + 1 * SECOND);
		return;
	case 7:
		machine_break(host->machine, "", true);
		return;
	case 8:
		sim->network->stalled[host->machine->number] = ~host->bit;
		return;
	case 9:
		machine_break(host->machine, host->config.state_dir, true);
		return;
	default:
		corosync->loss_one_in = 1;
	}
}

/* Whatever is wrong with one node, and for however long, the others must serve every block. */
void chaos_lose_one_node(struct chaos *chaos)
{
	struct fleet *fleet = &chaos->fleet;
	struct sim *sim = fleet->sim;
	struct host *victim = chaos_pick_target(chaos);
	struct host *gateway = fleet_pick_running(fleet);
	if (victim == gateway || !victim->is_member || !can_spare_a_node(host_catalog(gateway)))
		return;
	chaos_burst(chaos);
	disable(victim);
	uint64_t start_ns = sim->now_ns;
	struct lun *volume = chaos_pick_volume(chaos);
	if (sim_one_in(sim, 2))
		admin_ask(gateway, "{'command':'volume set','name':'%s','cache':'none'}",
			  volume->name);
	lun_verify(volume, gateway);
	lun_fill(volume, gateway);
	SIM_CHECK(sim, sim->now_ns < start_ns + CARRY_ON_NS,
		  "without %s, reading and writing %s took %llu ms", victim->name, volume->name,
		  (sim->now_ns - start_ns) / MS);
}
