/* Tells from a ticking clock that tgtd has been frozen, for long at once or often in a row, so that
 * commands may have grown old in its sockets (R8).
 */
#pragma once

#include "base/core.h"
#include "base/timeouts.h"

struct stall {
	uint64_t tick_ms;   /* of the last tick */
	uint64_t behind_ms; /* late ticks add to it, and timely ones work it off */
};

static inline uint64_t stall_behind_ms(struct stall stall, uint64_t now_ms)
{
	return subtract_or_zero(stall.behind_ms + (now_ms - stall.tick_ms), 2 * GATEWAY_TICK_MS);
}

static inline struct stall stall_ticked(struct stall stall, uint64_t now_ms)
{
	return (struct stall){now_ms, stall_behind_ms(stall, now_ms)};
}

static inline bool stall_is_freeze(struct stall stall, uint64_t now_ms)
{
	return stall_behind_ms(stall, now_ms) >= GATEWAY_FREEZE_MS;
}
