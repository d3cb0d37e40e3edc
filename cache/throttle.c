#include "cache/throttle.h"

#define HEAD_START_MIN 20   /* thousandths of the budget, to cover the catalog's round trips */
#define DESTAGE_COPIES 2    /* a staging layer and its fold take space at the same time */
#define COPIES_FREE_SHARE 8 /* two generations then need half of what is free */

uint64_t throttle_budget(struct throttle_facts facts)
{
	/* Each generation is half the last, so the volume gets clean however fast it is written. */
	if (facts.is_draining)
		return facts.frozen_weight / 2 < THROTTLE_BUDGET_MIN ? 0 : facts.frozen_weight / 2;

	uint64_t budget = facts.limit / 2 / facts.volume_count;
	budget = min_u64(budget,
			 subtract_or_zero(facts.limit, facts.others_weight + facts.frozen_weight));
	budget = min_u64(budget, facts.copies_free_bytes / COPIES_FREE_SHARE);
	/* A change waits for the generation before its own, and then for that. */
	if (facts.weight_per_s != 0)
		budget = min_u64(budget, facts.weight_per_s * (facts.age_ms_max / 2) / 1000);
	return max_u64(budget, THROTTLE_BUDGET_MIN);
}

/* After a small generation, writers run free. After a full one they earn their room as it leaves, and
 * so go at the link's speed with no pause. */
uint64_t throttle_allowance(uint64_t budget, uint64_t frozen_weight, uint32_t progress)
{
	uint64_t head_start = max_u64(subtract_or_zero(budget, frozen_weight),
				      budget * HEAD_START_MIN / THROTTLE_PROGRESS_DONE);
	return head_start + (budget - head_start) * progress / THROTTLE_PROGRESS_DONE;
}

bool throttle_copies_have_room(uint64_t dirty_bytes, uint32_t volume_count,
			       uint64_t copies_free_bytes)
{
	return dirty_bytes * DESTAGE_COPIES * volume_count <= copies_free_bytes;
}
