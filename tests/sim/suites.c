#include "tests/sim/suites.h"

const struct suite suites[] = {
	{"engine", suite_engine, "one engine against a model, with crashes and damage", false},
	{"engine-sweep", suite_engine_sweep, "a fault at each disk operation of an engine", false},
};

const size_t suite_count = ARRAY_COUNT(suites);

void suite_sweep(struct sim *sim, bool (*script)(struct sim *sim, uint64_t operation))
{
	bool struck = true;
	for (uint64_t operation = 1; struck; operation++) {
		struct sim again;
		sim_init(&again, &sim->options);
		SIM_LOG(&again, SIM_STORY, "sweep", "again, with the fault at operation %lu",
			operation);
		struck = script(&again, operation);
		sim->power_cut_count += again.power_cut_count;
		sim->fingerprint = hash_mix(sim->fingerprint) + again.fingerprint;
		sim_destroy(&again);
	}
}
