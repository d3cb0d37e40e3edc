/* Scenarios in which replication has no easy way on. */
#include "replicate/settle.h"
#include "tests/sim/scenarios/scenarios.h"

void scenario_slow_disk(struct sim *sim)
{
	struct stage stage;
	stage_open_usual(&stage, sim);
	for (struct host *host = stage.a; host <= stage.c; host++)
		host->machine->hang_until_ns = sim->now_ns + 3 * SECOND;
	stage_time_write(&stage, stage.b);
	SIM_CHECK(sim, !host_has_logged(stage.a, "does not serve its copies: timed out"),
		  "R2: a copy was given up, though the others were as slow");

	stage.c->machine->hang_until_ns = sim->now_ns + 30 * SECOND;
	SIM_CHECK(sim, stage_time_write(&stage, stage.b) < 5 * SECOND,
		  "R2: a write waits for a disk that hangs");
	lun_verify(stage.volume, stage.b);
	fleet_finish(&stage.fleet);
}

/* One write to each object, which together take so long to cross the link. */
static void fill_link(struct sim *sim, uint32_t object_count, uint32_t block_count,
		      uint64_t seconds)
{
	struct stage stage;
	stage_open(&stage, sim,
		   (struct stage_plan){.shape.host_count = 2,
				       .copies = 2,
				       .min_copies = 1,
				       .object_count = object_count,
				       .block_count = block_count});
	struct guest *guest = guest_new(stage.volume, stage.a);
	sim->network->bytes_per_second = stage.data_bytes / seconds;
	sim->network->window_bytes = 32 * KIB; /* so that the link itself queues only for 0.1 s */
	for (uint64_t index = 0; index < stage.volume->region_count; index++)
		guest_submit(guest, REQUEST_WRITE, index * OBJECT_BYTES,
			     (uint64_t)block_count * BLOCK_BYTES);
	guest_await(guest);
	SIM_CHECK(sim, guest->failed_count == 0 && !host_has_logged(stage.a, "go on without"),
		  "R2: a full link was taken for a failed copy");
	sim->network->bytes_per_second = 0;
	fleet_finish(&stage.fleet);
}

/* Together the writes take several times COPY_SLOW_MS. */
void scenario_full_link(struct sim *sim)
{
	fill_link(sim, 8, 4 * CHUNK_BLOCKS, 6);
}

/* One write alone takes longer than that. */
void scenario_long_write(struct sim *sim)
{
	fill_link(sim, 1, OBJECT_BLOCKS, 3);
}

/* The owner dies too, so that no page of the stuck sets is settled. */
void scenario_stuck_set(struct sim *sim)
{
	struct stage stage;
	stage_open(&stage, sim,
		   (struct stage_plan){.shape = {.host_count = 3, .rebuild_after_ms = 8000},
				       .copies = 2,
				       .min_copies = 2,
				       .object_count = 24,
				       .block_count = 4});
	guest_burst(stage_busy_guest(&stage, stage.c, MS));
	sim_run_for(sim, sim_between(sim, 5 * MS, 20 * MS));
	host_cut_power(stage.b, FOREVER);
	host_kill(stage.a, 0);
	guest_keep_busy(stage.fleet.guests[0], 200 * MS);
	sim_run_for(sim, 5 * SECOND);
	SIM_CHECK(sim, host_has_health(stage.c, "unavailable"), "R3: no set is stuck");

	lun_verify(stage.volume, stage.c);
	lun_fill(stage.volume, stage.c);
	fleet_finish(&stage.fleet);
}

/* Only `a` has the last write, and the rest of its chunk is bad there. */
void scenario_bad_newest(struct sim *sim)
{
	struct stage stage;
	stage_open_usual(&stage, sim);
	struct guest *guest = guest_new(stage.volume, stage.a);
	guest_insist(guest, REQUEST_WRITE, 0, BLOCK_BYTES);
	host_freeze(stage.b, SECOND);
	host_freeze(stage.c, SECOND);
	guest_submit(guest, REQUEST_WRITE, 0, BLOCK_BYTES);
	sim_run_for(sim, 200 * MS);
	guest_retire(guest);
	host_cut_power(stage.b, FOREVER);
	host_cut_power(stage.c, FOREVER);
	host_stop(stage.a, FOREVER);
	host_await_stopped(stage.a);
	host_ruin(stage.a, HARM_DATA);

	fleet_heal(&stage.fleet);
	lun_move(stage.volume, stage.a);
	lun_verify(stage.volume, stage.b);
	stage.a->is_damaged = false;
	fleet_finish(&stage.fleet);
}

static void expect_read(struct guest *guest, uint64_t block, enum status expected)
{
	enum status status = guest_do(guest, REQUEST_READ, block * BLOCK_BYTES, BLOCK_BYTES);
	SIM_CHECK(guest->volume->fleet->sim, status == expected,
		  "P2: the read of block %lu of a damaged object ended as: %s", block,
		  status_text(status));
}

/* A read must wait for the copy that may be good, and not call the block lost. */
void scenario_bad_and_absent(struct sim *sim)
{
	struct stage stage;
	stage_open(&stage, sim,
		   (struct stage_plan){.shape = {.host_count = 3, .witness_count = 1},
				       .copies = 2,
				       .min_copies = 1,
				       .object_count = 2,
				       .block_count = 4});
	host_stop(stage.a, FOREVER);
	host_await_stopped(stage.a);
	host_ruin(stage.a, HARM_DATA);
	fleet_heal(&stage.fleet);
	lun_move(stage.volume, stage.a);
	sim_run_for(sim, 2 * SECOND); /* for the sweep, since settling would drop b */
	host_cut_power(stage.b, FOREVER);

	struct guest *guest = guest_new(stage.volume, stage.a);
	guest->deadline_ms = 5000;
	expect_read(guest, 0, STATUS_TIMEOUT);
	fleet_heal(&stage.fleet);
	lun_verify(stage.volume, stage.a);
	stage.a->is_damaged = false;
	fleet_finish(&stage.fleet);
}

/* More pages are asked for than are settled at once. */
void scenario_cold_start(struct sim *sim)
{
	struct stage stage;
	stage_open(&stage, sim,
		   (struct stage_plan){.shape.host_count = 3,
				       .copies = 3,
				       .min_copies = 2,
				       .object_count = 3 * SETTLE_COUNT_MAX,
				       .block_count = 1});
	struct guest *guest = guest_new(stage.volume, stage.b);
	host_kill(stage.a, FOREVER);
	for (uint64_t index = 0; index < stage.volume->region_count; index++)
		guest_submit(guest, index % 2 == 0 ? REQUEST_READ : REQUEST_WRITE,
			     index * OBJECT_BYTES, BLOCK_BYTES);
	guest_await(guest);
	SIM_CHECK(sim, guest->succeeded_count == stage.volume->region_count,
		  "R5: requests were left waiting for their pages");
	fleet_finish(&stage.fleet);
}

void scenario_lost_object(struct sim *sim)
{
	struct stage stage;
	stage_open(&stage, sim,
		   (struct stage_plan){.shape.host_count = 3,
				       .copies = 2,
				       .min_copies = 1,
				       .object_count = 2,
				       .block_count = 4});
	for (struct host *host = stage.a; host <= stage.c; host++)
		host_stop(host, FOREVER);
	for (struct host *host = stage.a; host <= stage.c; host++) {
		host_await_stopped(host);
		host_ruin(host, HARM_METADATA);
		host->is_damaged = false;
	}
	fleet_heal(&stage.fleet);
	struct guest *guest = guest_new(stage.volume, stage.b);
	stage.fleet.tolerated = 1U << STATUS_CORRUPT;
	expect_read(guest, 1, STATUS_CORRUPT);
	admin_insist(stage.a, "{'command':'volume set','name':'%s','copies':3}",
		     stage.volume->name);
	stage_await_words(stage.a, "no current copy can read");

	/* What is written comes back, and the rest stays lost, on the new copy too. */
	guest_insist(guest, REQUEST_WRITE, BLOCK_BYTES, BLOCK_BYTES);
	guest_insist(guest, REQUEST_UNMAP, OBJECT_BYTES, OBJECT_BYTES);
	SIM_CHECK(sim, SIM_AWAIT(sim, stage_moved_bytes(&stage) > 0, PATIENCE_NS),
		  "R6: catch-up does not resume");
	sim_run_for(sim, 5 * SECOND);
	for (struct host *host = stage.a; host <= stage.c; host++) {
		lun_move(stage.volume, host);
		expect_read(guest, 1, STATUS_OK);
		expect_read(guest, 2, STATUS_CORRUPT);
		expect_read(guest, OBJECT_BLOCKS, STATUS_OK);
	}
	stage.fleet.tolerated = 0;
	guest_insist(guest, REQUEST_UNMAP, 0, OBJECT_BYTES);
	for (struct host *host = stage.a; host <= stage.c; host++)
		host_stop(host, 0); /* which forgets the count of lost blocks */
	fleet_finish(&stage.fleet);
}

/* Three owners fill the same disks at once, each unaware of the others. */
void scenario_crowded_disks(struct sim *sim)
{
	enum {
		OBJECTS = 8,
		BLOCKS = 256
	};
	struct fleet fleet;
	struct guest *guests[3];
	fleet_init(&fleet, sim, (struct fleet_shape){.host_count = 3, .disk_bytes = 16 * MIB});
	fleet_start(&fleet);
	fleet.tolerated = 1U << STATUS_FULL;
	for (size_t i = 0; i < ARRAY_COUNT(guests); i++) {
		struct lun *volume = lun_create(fleet.hosts, GIB, 3, 2);
		lun_move(volume, &fleet.hosts[i]);
		lun_add_stripes(volume, OBJECTS, BLOCKS);
		guests[i] = guest_new(volume, &fleet.hosts[i]);
		guest_insist(guests[i], REQUEST_READ, 0, BLOCK_BYTES);
	}
	for (uint64_t index = 0; index < OBJECTS; index++)
		for (size_t i = 0; i < ARRAY_COUNT(guests); i++)
			guest_submit(guests[i], REQUEST_WRITE, index * OBJECT_BYTES,
				     BLOCKS * BLOCK_BYTES);

	uint64_t refused_count = 0;
	for (size_t i = 0; i < ARRAY_COUNT(guests); i++) {
		guest_await(guests[i]);
		SIM_CHECK(sim,
			  guests[i]->failed_count == 0 || guests[i]->last_failure == STATUS_FULL,
			  "R9: a write to a full disk was not refused as such");
		refused_count += guests[i]->failed_count;
	}
	SIM_CHECK(sim, refused_count > 0, "R9: twice the capacity was accepted");
	for (size_t i = 0; i < ARRAY_COUNT(guests); i++) {
		lun_verify(guests[i]->volume, fleet.hosts);
		guest_insist(guests[i], REQUEST_UNMAP, 0, OBJECTS * OBJECT_BYTES);
	}
	fleet.tolerated = 0;
	lun_fill(guests[0]->volume, fleet.hosts);
	fleet_finish(&fleet);
}
