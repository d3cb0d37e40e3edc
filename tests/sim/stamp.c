#include "tests/sim/stamp.h"

/* A sector holds the multiples of its stamp, two to a vector. */
typedef uint64_t pair __attribute__((vector_size(16), aligned(1), may_alias));

#define SECTOR_PAIRS (SECTOR_BYTES / sizeof(pair))

__attribute__((no_sanitize("address", "undefined"))) void
stamp_fill(uint8_t *bytes, uint64_t first_stamp, size_t sector_count)
{
	pair *out = (pair *)bytes;
	for (uint64_t stamp = first_stamp; stamp < first_stamp + sector_count; stamp++) {
		pair value = {stamp, 2 * stamp};
		for (size_t i = 0; i < SECTOR_PAIRS; i++, value += 2 * stamp)
			*out++ = value;
	}
}

__attribute__((no_sanitize("address", "undefined"))) uint64_t stamp_read(const uint8_t *bytes)
{
	const pair *in = (const pair *)bytes;
	uint64_t stamp = in[0][0];
	pair value = {stamp, 2 * stamp};
	pair difference = {0, 0};
	for (size_t i = 0; i < SECTOR_PAIRS; i++, value += 2 * stamp)
		difference |= in[i] ^ value;
	return (difference[0] | difference[1]) == 0 ? stamp : STAMP_GARBAGE;
}
