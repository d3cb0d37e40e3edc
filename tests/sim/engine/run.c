/* The engine's suites: rounds of load, each ended by a fault or a stop. */
#include "tests/sim/engine/bench.h"
#include "tests/sim/suites.h"

enum ending {
	ENDING_TRAP, /* at some disk operation within the load */
	ENDING_POWER_CUT,
	ENDING_KILL,
	ENDING_STOP,
	ENDING_NONE
};

static void run_round(struct bench *bench)
{
	static const uint32_t weights[] = {[ENDING_TRAP] = 6,
					   [ENDING_POWER_CUT] = 3,
					   [ENDING_KILL] = 2,
					   [ENDING_STOP] = 2,
					   [ENDING_NONE] = 1};
	struct sim *sim = bench->sim;
	enum ending ending = (enum ending)sim_weighted(sim, weights, ARRAY_COUNT(weights));
	uint32_t request_count = sim_scale(sim, 1, 250);

	if (ending == ENDING_TRAP)
		machine_set_trap(bench->machine, sim_between(sim, FAULT_ERROR, FAULT_POWER_CUT),
				 sim_between(sim, 1, request_count));
	bench_load(bench, request_count);
	sim_run_for(sim, sim_scale(sim, 1 * US, sim_one_in(sim, 8) ? 9000 * MS : 20 * MS));
	if (ending == ENDING_KILL) {
		SIM_LOG(sim, SIM_STORY, "test", "* killed");
		process_kill(bench->io);
	} else if (ending == ENDING_STOP) {
		if (sim_one_in(sim, 2))
			machine_set_trap(bench->machine, FAULT_POWER_CUT, sim_scale(sim, 1, 30));
		bench_stop(bench);
	}
	if (ending == ENDING_POWER_CUT || (ending == ENDING_STOP && sim_one_in(sim, 2)))
		machine_cut_power(bench->machine);
	bench_drain(bench);
}

/* Leaves a running engine, with no fault to come. */
static void settle(struct bench *bench)
{
	bench->machine->trap = FAULT_NONE;
	bench_start(bench, false);
	bench_survey(bench);
	bench_check_usage(bench);
}

void suite_engine(struct sim *sim)
{
	struct bench bench;
	bench_init(&bench, sim);
	for (uint64_t rounds = sim_between(sim, 2, 12); rounds > 0; rounds--) {
		if (!bench_is_running(&bench) && bench.is_formatted && sim_one_in(sim, 20) &&
		    bench.options.device == NULL)
			bench.options.size_bytes += sim_below(sim, 300) * BLOCK_BYTES;
		bench_start(&bench, true);
		run_round(&bench);
	}
	settle(&bench);
	if (sim_one_in(sim, 2))
		bench_damage(&bench);
	bench_stop(&bench);
}

static bool short_life(struct sim *sim, uint64_t operation)
{
	struct bench bench;
	bench_init(&bench, sim);
	bench.large_one_in = 0;
	machine_set_trap(bench.machine, FAULT_ERROR + sim->options.seed % 3, operation);
	for (int round = 0; round < 3 && bench.machine->trap != FAULT_NONE; round++) {
		bench_start(&bench, false);
		bench_load(&bench, 12);
		if (round == 1)
			bench_stop(&bench);
		else
			process_kill(bench.io);
	}
	bool struck = bench.machine->trap == FAULT_NONE;
	process_kill(bench.io);
	settle(&bench);
	machine_cut_power(bench.machine);
	settle(&bench);
	bench_stop(&bench);
	return struck;
}

void suite_engine_sweep(struct sim *sim)
{
	suite_sweep(sim, short_life);
}
