/* Runs seeds in worker processes, so that a crash or a hang costs only its own seed. */
#pragma once

#include "tests/sim/suites.h"

#define RUNNER_WORKERS_MAX 64

struct job {
	const struct suite *suite;
	uint64_t seed;
};

struct plan {
	const char *program; /* for the replay command */
	const struct job *jobs;
	size_t job_count;
	uint32_t worker_count;
	const char *without;
	uint64_t failure_limit; /* stop after this many */
	bool silent;
};

struct outcome {
	uint64_t passed_count;
	uint64_t failed_count;
	uint64_t power_cut_count;
	struct job first_failure;
	char first_cause[160];
};

struct outcome runner_run(const struct plan *plan);
/* In this process. Returns the count of power cuts. */
uint64_t runner_run_one(const struct suite *suite, const struct sim_options *options,
			uint64_t *fingerprint);
