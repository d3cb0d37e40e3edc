/* One simulated world: its time, its chance, its events and its log.
 *
 * Promise: a run is a function of its seed and options alone.
 * Context: a test is straight-line code that lets time pass with sim_run_for() or SIM_AWAIT().
 * Failure: sim_fail() says why and ends the operating-system process; the runner reports the seed.
 */
#pragma once

#include "base/checksum.h"
#include "io/io.h"

#define US 1000ULL
#define MS (1000 * US)
#define MACHINES_MAX 40

enum sim_verbosity {
	SIM_QUIET,
	SIM_STORY,    /* faults, admin requests, and what the daemons log */
	SIM_REQUESTS, /* also each read and write, and the daemons' debug lines */
	SIM_SYSTEM    /* also each disk and socket operation */
};

struct sim_options {
	uint64_t seed;
	enum sim_verbosity verbosity;
	const char *without; /* NULL, or the name of a sync or safeguard to take out */
};

struct sim_event;
typedef void (*sim_event_fn)(struct sim_event *event);

struct sim_event {
	uint64_t due_ns;
	uint64_t order;
	size_t place; /* in the queue, from 1; 0 if it is not waiting */
	sim_event_fn fire;
};

struct sim {
	struct sim_options options;
	struct heap heap; /* everything that is not a simulated process's own */
	uint64_t now_ns;
	uint64_t chance;
	uint64_t fingerprint; /* of all that happened, to show that a seed repeats */

	struct sim_event **queue;
	size_t queue_count;
	size_t queue_capacity;
	uint64_t event_count;

	struct machine *machines[MACHINES_MAX];
	uint32_t machine_count;
	struct network *network;
	uint64_t power_cut_count;
};

void sim_init(struct sim *sim, const struct sim_options *options);
void sim_destroy(struct sim *sim);

static inline uint64_t sim_random(struct sim *sim)
{
	sim->chance += 0x9e3779b97f4a7c15ULL;
	return hash_mix(sim->chance);
}

static inline uint32_t sim_below(struct sim *sim, uint64_t limit)
{
	return (uint32_t)(sim_random(sim) % limit);
}

/* Both ends included. */
static inline uint64_t sim_between(struct sim *sim, uint64_t low, uint64_t high)
{
	return low + sim_random(sim) % (high - low + 1);
}

static inline bool sim_one_in(struct sim *sim, uint64_t count)
{
	return count != 0 && sim_random(sim) % count == 0;
}

/* Like sim_between(), but each order of magnitude is equally likely. `low` is at least 1. */
uint64_t sim_scale(struct sim *sim, uint64_t low, uint64_t high);
/* An index into `weights`. */
uint32_t sim_weighted(struct sim *sim, const uint32_t *weights, size_t count);

/* Scheduling a waiting event moves it. */
void sim_schedule(struct sim *sim, struct sim_event *event, uint64_t delay_ns, sim_event_fn fire);
void sim_cancel(struct sim *sim, struct sim_event *event);
/* Fires the next event; or, if none is due by `limit_ns`, moves time there and returns false. */
bool sim_step(struct sim *sim, uint64_t limit_ns);
void sim_run_for(struct sim *sim, uint64_t duration_ns);

/* Runs until `condition` holds or the time is up, and yields whether it holds. */
#define SIM_AWAIT(sim, condition, limit_ns)                                                        \
	({                                                                                         \
		uint64_t await_end_ns = (sim)->now_ns + (limit_ns);                                \
		while (!(condition) && sim_step(sim, await_end_ns))                                \
			;                                                                          \
		(bool)(condition);                                                                 \
	})

void sim_print(struct sim *sim, const char *who, const char *format, ...) PRINTF_LIKE(3, 4);
_Noreturn void sim_fail(struct sim *sim, const char *format, ...) PRINTF_LIKE(2, 3);

#define SIM_LOG(sim, level, who, ...)                                                              \
	((sim)->options.verbosity >= (level) ? sim_print(sim, who, __VA_ARGS__) : (void)0)
#define SIM_CHECK(sim, condition, ...) ((condition) ? (void)0 : sim_fail(sim, __VA_ARGS__))

#define SIM_EXIT_FAILED 3

/* False for no site, and for the one that is taken out. */
bool sim_site_works(const struct sim *sim, const struct io_site *site);
