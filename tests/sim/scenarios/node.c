/* What store/node decides by itself: which stale copy to take, and whose requests go first. */
#include "tests/sim/scenarios/scenarios.h"

void scenario_freshest_copy(struct sim *sim)
{
	struct stage stage;
	stage_open(&stage, sim,
		   (struct stage_plan){.shape = {.host_count = 5, .witness_count = 2},
				       .copies = 3,
				       .min_copies = 1,
				       .object_count = 4,
				       .block_count = 20});
	bool is_b_first = sim_one_in(sim, 2);
	struct host *oldest = is_b_first ? stage.b : stage.c;
	struct host *freshest = is_b_first ? stage.c : stage.b;
	host_cut_power(oldest, FOREVER);
	stage_time_write(&stage, stage.a);
	host_cut_power(freshest, FOREVER);
	struct history *history = &stage.volume->regions[0].histories[0];
	struct history kept = history_copy(sim, history);
	stage_time_write(&stage, stage.a);

	host_harm(stage.a, HARM_WIPED_DISK, 0);
	host_start(oldest);
	host_start(freshest);
	sim_run_for(sim, 10 * SECOND);
	stage_await_words(oldest, "accept-loss");
	admin_insist(oldest, "{'command':'volume accept-loss','name':'%s'}", stage.volume->name);
	*history = kept;
	lun_verify(stage.volume, oldest);
	fleet_finish(&stage.fleet);
}

void scenario_waiting_neighbour(struct sim *sim)
{
	struct stage stage;
	stage_open_usual(&stage, sim);
	struct lun *waiting = lun_create(stage.a, GIB, 3, 3);
	lun_move(waiting, stage.a);
	lun_add_stripes(waiting, 24, 128);
	host_cut_power(stage.c, FOREVER);
	stage_time_write(&stage, stage.b);

	struct guest *guest = guest_new(waiting, stage.b);
	sim_run_for(sim, SECOND);
	for (uint64_t i = 0; i < 24; i++)
		guest_submit(guest, REQUEST_WRITE, i * OBJECT_BYTES, 128 * BLOCK_BYTES);
	sim_run_for(sim, SECOND);
	uint64_t took_ns = stage_time_write(&stage, stage.b);
	SIM_CHECK(sim, took_ns < SECOND, "a write took %lu ms beside a volume that waits",
		  (unsigned long)(took_ns / MS));
	guest_close(guest);
	fleet_finish(&stage.fleet);
}
