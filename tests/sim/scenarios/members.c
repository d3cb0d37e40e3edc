/* Scenarios in which the operator changes who is in the cluster. */
#include "tests/sim/scenarios/scenarios.h"

static void add_node(struct host *helper, struct host *host)
{
	host_start(host);
	sim_run_for(host->fleet->sim, 3 * SECOND);
	admin_insist(helper, "{'command':'node add','name':'%s'}", host->name);
	host->is_member = true;
}

static void open_four(struct stage *stage, struct sim *sim, uint32_t spare_count)
{
	stage_open(stage, sim,
		   (struct stage_plan){.shape = {.host_count = 4, .spare_count = spare_count},
				       .copies = 3,
				       .min_copies = 2,
				       .object_count = GROUP_COUNT,
				       .block_count = 4});
}

void scenario_fourth_node(struct sim *sim)
{
	struct stage stage;
	open_four(&stage, sim, 1);
	add_node(stage.b, stage.d);
	fleet_heal(&stage.fleet);
	uint64_t moved_bytes = stage_moved_bytes(&stage);
	uint64_t percent = 100 * moved_bytes / (3 * stage.data_bytes);
	SIM_LOG(sim, SIM_STORY, "test", "%lu%% of the stored data was moved", percent);
	SIM_CHECK(sim, percent >= 17 && percent <= 32 && moved_bytes == host_used_bytes(stage.d),
		  "a fourth node moved %lu%% of the data: %lu bytes, of which it holds %lu",
		  percent, moved_bytes, host_used_bytes(stage.d));
	fleet_finish(&stage.fleet);
}

void scenario_drain(struct sim *sim)
{
	struct stage stage;
	open_four(&stage, sim, 0);
	struct guest *guest = stage_busy_guest(&stage, stage.b, 200 * MS);
	admin_insist(stage.c, "{'command':'node drain','name':'a'}");
	host_await_health(stage.c, "ok");
	SIM_CHECK(sim, reply_mentions(stage.fleet.reply, "\"drained\""),
		  "a is not shown as drained");
	admin_insist(stage.c, "{'command':'node remove','name':'a'}");
	stage.a->is_member = false;
	sim_run_for(sim, 3 * SECOND);
	host_stop(stage.a, FOREVER);
	host_await_stopped(stage.a);
	stage.fleet.corosync->hosts[0].is_retired = true;
	SIM_CHECK(sim, guest->failed_count == 0, "requests failed during a drain");
	SIM_CHECK(sim, admin_ask(stage.c, "{'command':'node drain','name':'b'}") == STATUS_FAILED,
		  "a drain that leaves too few zones was not refused");
	fleet_finish(&stage.fleet);
}

void scenario_wiped_node(struct sim *sim)
{
	struct stage stage;
	stage_open_usual(&stage, sim);
	host_harm(stage.a, HARM_WIPED_NODE, FOREVER);
	lun_verify(stage.volume, stage.c);
	add_node(stage.c, stage.a);
	stage.a->is_damaged = false;
	fleet_finish(&stage.fleet);
}

static void open_pair(struct stage *stage, struct sim *sim, uint32_t witness_count)
{
	stage_open(stage, sim,
		   (struct stage_plan){.shape = {.host_count = 2 + witness_count,
						 .witness_count = witness_count},
				       .copies = 2,
				       .min_copies = 1,
				       .object_count = 4,
				       .block_count = 20});
}

void scenario_two_nodes(struct sim *sim)
{
	struct stage stage;
	open_pair(&stage, sim, 0);
	host_cut_power(stage.a, FOREVER);
	stage_await_words(stage.b, "force-quorum");
	stage_check_waits(&stage, stage.b);
	admin_insist(stage.b, "{'command':'cluster force-quorum'}");
	lun_verify(stage.volume, stage.b);
	lun_fill(stage.volume, stage.b);
	if (sim_one_in(sim, 2))
		host_cut_power(stage.b, 0);

	/* The absent node comes back alone first, and must not serve what it has. */
	fleet_partition(&stage.fleet, stage.a->bit, FOREVER);
	host_start(stage.a);
	stage_check_waits(&stage, stage.a);
	fleet_finish(&stage.fleet);
}

void scenario_lone_to_cluster(struct sim *sim)
{
	struct fleet fleet;
	fleet_init(&fleet, sim, (struct fleet_shape){.host_count = 3});
	struct host *lone = &fleet.hosts[sim_below(sim, 3)];
	lone->config.has_cluster = false;
	host_start(lone);
	struct lun *volume = lun_create(lone, 1 * GIB, 1, 1);
	lun_add_stripes(volume, 6, 20);
	lun_fill(volume, lone);
	host_stop(lone, FOREVER);
	host_await_stopped(lone);

	lone->config.has_cluster = true;
	fleet_start(&fleet);
	admin_insist(fleet.hosts, "{'command':'volume set','name':'%s','copies':3}", volume->name);
	fleet_heal(&fleet);
	host_cut_power(lone, FOREVER);
	lun_verify(volume, fleet_pick_running(&fleet));
	fleet_finish(&fleet);
}

/* b misses a write, and then a is lost. Only the operator may give that write up (P3). */
void scenario_accept_loss(struct sim *sim)
{
	struct stage stage;
	open_pair(&stage, sim, 1);
	host_cut_power(stage.b, FOREVER);
	struct history *history = &stage.volume->regions[0].histories[0];
	struct history before = history_copy(sim, history);
	stage_time_write(&stage, stage.a);
	host_harm(stage.a, HARM_WIPED_DISK, 0);
	host_start(stage.b);

	sim_run_for(sim, 10 * SECOND);
	stage_check_waits(&stage, stage.b);
	stage_await_words(stage.b, "accept-loss");
	admin_insist(stage.b, "{'command':'volume accept-loss','name':'%s'}", stage.volume->name);
	*history = before;
	lun_verify(stage.volume, stage.c);
	fleet_finish(&stage.fleet);
}
