/* The faults. Each ends by itself, after a time that the supervisor keeps. */
#include "tests/sim/chaos/chaos.h"

#define DRIFT_PPM_MAX 45000

/* `host` has been started at some time, and has not been removed. */
typedef void (*strike_fn)(struct chaos *chaos, struct host *host, uint64_t duration_ns);

static uint64_t after(const struct chaos *chaos, uint64_t duration_ns)
{
	return chaos->fleet.sim->now_ns + duration_ns;
}

static bool is_in_service(const struct host *host)
{
	return host->io != NULL &&
	       (host->is_member || host->start_ns != FOREVER || host_is_running(host));
}

static void kill_daemon(struct chaos *chaos, struct host *host, uint64_t duration_ns)
{
	(void)chaos;
	host_kill(host, duration_ns);
}

static void stop_daemon(struct chaos *chaos, struct host *host, uint64_t duration_ns)
{
	(void)chaos;
	host_stop(host, duration_ns);
}

static void cut_power(struct chaos *chaos, struct host *host, uint64_t duration_ns)
{
	(void)chaos;
	host_cut_power(host, duration_ns);
}

static void cut_power_widely(struct chaos *chaos, struct host *first, uint64_t duration_ns)
{
	struct fleet *fleet = &chaos->fleet;
	bool everywhere = sim_one_in(fleet->sim, 2);
	for (struct host *host = fleet->hosts; host < fleet->hosts + fleet->host_count; host++)
		if (is_in_service(host) &&
		    (everywhere || host == first || sim_one_in(fleet->sim, 2)))
			host_cut_power(host, sim_between(fleet->sim, 0, duration_ns));
}

static void set_trap(struct host *host, enum fault fault, uint64_t duration_ns)
{
	struct sim *sim = host->fleet->sim;
	if (sim_one_in(sim, 4))
		host_kill(host, 0); /* so that it strikes while the daemon starts */
	else
		host->down_ns = duration_ns;
	machine_set_trap(host->machine, fault, sim_scale(sim, 1, 40));
}

static void crash_at_operation(struct chaos *chaos, struct host *host, uint64_t duration_ns)
{
	set_trap(host, sim_one_in(chaos->fleet.sim, 3) ? FAULT_KILL : FAULT_POWER_CUT, duration_ns);
}

/* A read that fails is as bad as a damaged block. */
static void fail_operation(struct chaos *chaos, struct host *host, uint64_t duration_ns)
{
	bool is_fragile = (chaos->fragile_hosts & host->bit) != 0;
	host->is_damaged |= is_fragile;
	host->is_spoilt |= chaos->is_ruinous;
	bool may_fail_read =
		(is_fragile && chaos->mode_count <= SAFE_MODE_COUNT) || chaos->is_ruinous;
	fleet_note_crash(&chaos->fleet);
	set_trap(host, may_fail_read ? FAULT_ERROR : FAULT_WRITE_ERROR, duration_ns);
}

static void slow_disks(struct chaos *chaos, struct host *host, uint64_t duration_ns)
{
	(void)chaos;
	machine_hang_disks(host->machine, duration_ns);
}

static void freeze_daemon(struct chaos *chaos, struct host *host, uint64_t duration_ns)
{
	host->thaw_ns = after(chaos, duration_ns);
	if (host_is_running(host))
		host->io->freeze_countdown = sim_scale(chaos->fleet.sim, 1, 30);
}

static void strike_guest(struct chaos *chaos, struct host *host, uint64_t duration_ns)
{
	struct fleet *fleet = &chaos->fleet;
	(void)host;
	if (fleet->guest_count == 0)
		return;
	struct guest *guest = fleet->guests[sim_below(fleet->sim, fleet->guest_count)];
	guest_burst(guest);
	if (!process_is_alive(guest->io) || sim_one_in(fleet->sim, 4)) {
		process_kill(guest->io);
		return;
	}
	guest->host->thaw_ns = after(chaos, duration_ns);
	if (sim_one_in(fleet->sim, 2))
		process_freeze(guest->io);
	else
		guest->io->freeze_countdown = sim_scale(fleet->sim, 1, 8);
}

static void reset_connections(struct chaos *chaos, struct host *host, uint64_t duration_ns)
{
	struct sim *sim = chaos->fleet.sim;
	(void)duration_ns;
	SIM_LOG(sim, SIM_STORY, host->name, "* connections are reset");
	network_reset(sim->network, host->machine, sim_scale(sim, 1, 4));
}

static void drift_clock(struct chaos *chaos, struct host *host, uint64_t duration_ns)
{
	struct sim *sim = chaos->fleet.sim;
	/* Only across a reboot, as a guest's deadlines are worked out beforehand. */
	host_cut_power(host, duration_ns / 16);
	machine_set_drift(host->machine, sim_one_in(sim, 2) ? DRIFT_PPM_MAX : -DRIFT_PPM_MAX);
}

static void isolate(struct chaos *chaos, struct host *host, uint64_t duration_ns)
{
	if (sim_one_in(chaos->fleet.sim, 2))
		network_heal(chaos->fleet.sim->network);
	fleet_partition(&chaos->fleet, host->bit, duration_ns);
}

static void split(struct chaos *chaos, struct host *host, uint64_t duration_ns)
{
	network_heal(chaos->fleet.sim->network);
	fleet_partition(&chaos->fleet, (sim_random(chaos->fleet.sim) & UINT32_MAX) | host->bit,
			duration_ns);
}

static void cut_one_way(struct chaos *chaos, struct host *host, uint64_t duration_ns)
{
	struct sim *sim = chaos->fleet.sim;
	uint64_t others = sim_one_in(sim, 2) ? UINT32_MAX : sim_random(sim) & UINT32_MAX;
	uint32_t ways = sim_between(sim, 1, 3);
	SIM_LOG(sim, SIM_STORY, host->name, "* cut %s hosts %#lx",
		ways == 1   ? "towards"
		: ways == 2 ? "from"
			    : "both ways from",
		others);
	if ((ways & 1) != 0)
		network_cut(sim->network, host->bit, others);
	if ((ways & 2) != 0)
		network_cut(sim->network, others, host->bit);
	chaos->fleet.heal_ns = after(chaos, duration_ns);
}

static void stall_sockets(struct chaos *chaos, struct host *host, uint64_t duration_ns)
{
	struct sim *sim = chaos->fleet.sim;
	uint64_t others = sim_random(sim) & UINT32_MAX & ~host->bit;
	SIM_LOG(sim, SIM_STORY, host->name, "* its sockets stall towards hosts %#lx", others);
	sim->network->stalled[host->machine->number] |= others;
	chaos->fleet.heal_ns = after(chaos, duration_ns);
	if (sim_one_in(sim, 2))
		chaos_begin_chore(chaos, CHORE_SET_OWNER);
}

static void delay_links(struct chaos *chaos, struct host *host, uint64_t duration_ns)
{
	struct sim *sim = chaos->fleet.sim;
	uint64_t lag_ns = sim_scale(sim, 5 * MS, 2000 * MS);
	SIM_LOG(sim, SIM_STORY, host->name, "* its links lag by up to %llu ms", lag_ns / MS);
	sim->network->lag_ns[host->machine->number] = lag_ns;
	chaos->fleet.heal_ns = after(chaos, duration_ns);
}

static void pause_machine(struct chaos *chaos, struct host *host, uint64_t duration_ns)
{
	LIST_FOR_EACH (io, &host->machine->processes, struct io, link)
		process_freeze(io);
	host->thaw_ns = after(chaos, duration_ns);
	fleet_partition(&chaos->fleet, host->bit, duration_ns);
}

static void upset_corosync(struct chaos *chaos, struct host *host, uint64_t duration_ns)
{
	struct sim *sim = chaos->fleet.sim;
	struct corosync_host *corosync = &chaos->fleet.corosync->hosts[host->machine->number];
	static const char *const texts[] = {"is killed", "reports changes late", "is late",
					    "loses messages"};
	uint32_t kind = sim_below(sim, ARRAY_COUNT(texts));
	SIM_LOG(sim, SIM_STORY, host->name, "* corosync %s, for %llu ms", texts[kind],
		duration_ns / MS);
	host->corosync_ns = after(chaos, duration_ns);
	if (kind == 0)
		corosync->is_stopped = true;
	else if (kind == 1)
		corosync->late_until_ns = host->corosync_ns;
	else if (kind == 2)
		corosync->deaf_until_ns = host->corosync_ns;
	else
		corosync->loss_one_in = sim_scale(sim, 1, 8);
	if (kind != 0 && sim_one_in(sim, 3))
		fleet_partition(&chaos->fleet, host->bit, duration_ns);
}

static void harm(struct chaos *chaos, struct host *host, uint64_t duration_ns)
{
	struct sim *sim = chaos->fleet.sim;
	enum harm last = chaos->may_wipe_nodes ? HARM_WIPED_NODE : HARM_WIPED_DISK;
	for (uint32_t i = 0; chaos->is_ruinous && i < chaos->fleet.host_count; i++)
		if (&chaos->fleet.hosts[i] == host || sim_one_in(sim, 2))
			host_spoil(&chaos->fleet.hosts[i]);
	if (chaos->mode_count <= SAFE_MODE_COUNT && host->config.has_cache)
		host_harm_disk(host, &host->config.cache.disk,
			       sim_one_in(sim, 2) ? HARM_DATA : sim_below(sim, HARM_WIPED_NODE),
			       duration_ns);
	BIT_FOR_EACH (number, chaos->fragile_hosts) {
		host = &chaos->fleet.hosts[number];
		if (host->is_member && host->config.disk_count > 0 && !sim_one_in(sim, 4))
			host_harm(host, sim_one_in(sim, 3) ? HARM_DATA : sim_below(sim, last + 1),
				  duration_ns);
	}
}

static const struct strike {
	strike_fn strike;
	uint32_t weight;
	bool needs_cluster;
} strikes[] = {
	{fail_operation, 2, false},
	{kill_daemon, 4, false},
	{stop_daemon, 3, false},
	{cut_power, 4, false},
	{cut_power_widely, 2, false},
	{crash_at_operation, 6, false},
	{slow_disks, 1, false},
	{freeze_daemon, 4, false},
	{strike_guest, 2, false},
	{reset_connections, 3, false},
	{drift_clock, 1, true},
	{isolate, 5, true},
	{split, 4, true},
	{cut_one_way, 4, true},
	{delay_links, 2, true},
	{pause_machine, 2, true},
	{upset_corosync, 5, true},
	{harm, 5, false},
	{stall_sockets, 3, true},
};

void chaos_choose_strikes(struct chaos *chaos)
{
	struct fleet *fleet = &chaos->fleet;
	struct sim *sim = fleet->sim;
	uint64_t odds = sim_between(sim, 1, 4);
	for (size_t i = 0; i < ARRAY_COUNT(strikes); i++)
		if ((fleet->corosync != NULL || !strikes[i].needs_cluster) && sim_one_in(sim, odds))
			chaos->strike_weights[i] = strikes[i].weight;
	for (size_t i = 0; i < ARRAY_COUNT(strikes); i++)
		if (strikes[i].strike == harm && chaos->is_ruinous)
			chaos->strike_weights[i] = 12;
	chaos->has_disk_errors = chaos->strike_weights[0] > 0;
	chaos->strike_weights[sim_between(sim, 1, 5)] += 1;
	for (uint32_t i = 0; i < fleet->host_count && sim->options.seed % 2 == 0; i++)
		machine_set_drift(fleet->hosts[i].machine,
				  (int64_t)sim_below(sim, 2 * DRIFT_PPM_MAX) - DRIFT_PPM_MAX);
}

struct host *chaos_pick_target(struct chaos *chaos)
{
	struct fleet *fleet = &chaos->fleet;
	struct host *host = &fleet->hosts[sim_below(fleet->sim, fleet->host_count)];
	struct lun *volume = chaos_pick_volume(chaos);
	struct host *chosen = NULL;
	if (volume != NULL && sim_one_in(fleet->sim, 3))
		chosen = host_sees_owner(host, volume);
	else if (sim_one_in(fleet->sim, 4))
		chosen = host_sees_leader(host);
	return chosen != NULL ? chosen : host;
}

void chaos_strike(struct chaos *chaos)
{
	struct sim *sim = chaos->fleet.sim;
	struct host *host = chaos_pick_target(chaos);
	uint64_t duration_ns = sim_one_in(sim, 2) ? sim_scale(sim, 10 * MS, chaos->outage_ns)
						  : sim_between(sim, 0, chaos->outage_ns);
	if (is_in_service(host))
		strikes[sim_weighted(sim, chaos->strike_weights, ARRAY_COUNT(strikes))].strike(
			chaos, host, duration_ns);
}
