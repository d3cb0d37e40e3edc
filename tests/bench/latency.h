/* A histogram of latencies. A percentile is at most 1/64 above the true one. */
#pragma once

#include "base/core.h"

#define LATENCY_STEP_BITS 6

struct latencies {
	uint64_t count;
	uint64_t max_ns;
	uint64_t buckets[64 << LATENCY_STEP_BITS];
};

void latencies_add(struct latencies *latencies, uint64_t latency_ns);
/* The latency that `fraction` (0.99, say) of all do not exceed. */
uint64_t latencies_percentile_ns(const struct latencies *latencies, double fraction);
