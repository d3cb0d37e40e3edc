/* How much a volume may make dirty, as functions of values.
 *
 * A generation's *weight* is its bytes, plus a charge for each object that bounds the index in memory.
 * The open one may grow to a *budget*, set when the one before it is frozen.
 */
#pragma once

#include "base/core.h"

#define THROTTLE_BUDGET_MIN (128 * KIB)
#define THROTTLE_PROGRESS_DONE 1000

struct throttle_facts {
	uint64_t limit;         /* of all the node's volumes together */
	uint32_t volume_count;  /* that are dirty, this one too */
	uint64_t others_weight; /* what the other volumes hold, or may within their budgets */
	uint64_t frozen_weight;
	uint64_t copies_free_bytes; /* this volume's share of them */
	uint64_t weight_per_s;      /* at which it has been destaged; 0 if unknown */
	uint64_t age_ms_max;
	bool is_draining;
};

uint64_t throttle_budget(struct throttle_facts facts);
/* How much of its budget the open generation may use by now. `progress` is the frozen one's. */
uint64_t throttle_allowance(uint64_t budget, uint64_t frozen_weight, uint32_t progress);
/* Whether the copies surely have room to destage so much. */
bool throttle_copies_have_room(uint64_t dirty_bytes, uint32_t volume_count,
			       uint64_t copies_free_bytes);
