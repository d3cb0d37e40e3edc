#include "tests/bench/latency.h"

#define STEPS (1U << LATENCY_STEP_BITS)

/* Each power of two is cut into STEPS equal parts. */
static size_t bucket_of(uint64_t latency_ns)
{
	unsigned shift = 63 - (unsigned)__builtin_clzll(latency_ns | STEPS) - LATENCY_STEP_BITS;
	return (size_t)shift * STEPS + (latency_ns >> shift);
}

static uint64_t bucket_last_ns(size_t bucket)
{
	size_t shift = subtract_or_zero(bucket / STEPS, 1);
	return ((bucket - shift * STEPS + 1) << shift) - 1;
}

void latencies_add(struct latencies *latencies, uint64_t latency_ns)
{
	latencies->count++;
	latencies->max_ns = max_u64(latencies->max_ns, latency_ns);
	latencies->buckets[bucket_of(latency_ns)]++;
}

uint64_t latencies_percentile_ns(const struct latencies *latencies, double fraction)
{
	uint64_t seen = 0;
	for (size_t bucket = 0; bucket < ARRAY_COUNT(latencies->buckets); bucket++) {
		seen += latencies->buckets[bucket];
		if ((double)seen >= fraction * (double)latencies->count)
			return min_u64(bucket_last_ns(bucket), latencies->max_ns);
	}
	return latencies->max_ns;
}
