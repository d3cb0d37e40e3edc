/* What a LUN must hold. Every sector has a generation: 0 for zeros, or the number of the write that
 * put it there. Its bytes follow from the two, so a wrong sector tells where it came from.
 *
 * Context: functions of values. A mismatch fails the test.
 */
#pragma once

#include "tests/system/system.h"

#define MODEL_SECTOR_BYTES 512
#define MODEL_BLOCK_SECTORS 8

struct extent {
	uint64_t first_sector;
	uint64_t sector_count;
};

struct model {
	uint64_t sector_count;
	uint32_t *generations;
	uint32_t last_generation;
};

/* All zeros. */
struct model model_new(uint64_t size_bytes);
void model_generate(struct extent extent, uint32_t generation, uint8_t *bytes);
void model_acknowledge(struct model *model, struct extent extent, uint32_t generation);
/* `bytes` must be what was last acknowledged (P2). */
void model_check(const struct model *model, struct extent extent, const uint8_t *bytes);
/* After a write that got no acknowledgement, each 4 KiB block is wholly old or wholly new. */
void model_check_in_doubt(const struct model *model, struct extent extent, uint32_t generation,
			  const uint8_t *bytes);
