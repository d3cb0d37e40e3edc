#include "tests/system/model.h"

#include <inttypes.h>
#include <string.h>

#define SECTOR_WORDS (MODEL_SECTOR_BYTES / sizeof(uint64_t))

struct model model_new(uint64_t size_bytes)
{
	uint64_t sector_count = size_bytes / MODEL_SECTOR_BYTES;
	return (struct model){sector_count, allocate(sector_count * sizeof(uint32_t)), 0};
}

static void generate_sector(uint64_t sector, uint32_t generation, uint8_t *bytes)
{
	uint64_t words[SECTOR_WORDS] = {0};
	if (generation != 0) {
		uint64_t state = sector << 32 | generation;
		uint64_t step = random_next(&state);
		words[0] = sector;
		words[1] = generation;
		for (size_t i = 2; i < SECTOR_WORDS; i++)
			words[i] = step * i;
	}
	memcpy(bytes, words, sizeof(words));
}

static bool sector_is(uint64_t sector, uint32_t generation, const uint8_t *bytes)
{
	uint8_t wanted[MODEL_SECTOR_BYTES];
	generate_sector(sector, generation, wanted);
	return memcmp(bytes, wanted, sizeof(wanted)) == 0;
}

void model_generate(struct extent extent, uint32_t generation, uint8_t *bytes)
{
	for (uint64_t i = 0; i < extent.sector_count; i++)
		generate_sector(extent.first_sector + i, generation,
				bytes + i * MODEL_SECTOR_BYTES);
}

void model_acknowledge(struct model *model, struct extent extent, uint32_t generation)
{
	for (uint64_t i = 0; i < extent.sector_count; i++)
		model->generations[extent.first_sector + i] = generation;
}

void model_check(const struct model *model, struct extent extent, const uint8_t *bytes)
{
	for (uint64_t i = 0; i < extent.sector_count; i++, bytes += MODEL_SECTOR_BYTES) {
		uint64_t sector = extent.first_sector + i;
		if (sector_is(sector, model->generations[sector], bytes))
			continue;
		uint64_t found[2];
		memcpy(found, bytes, sizeof(found));
		ck_abort_msg("sector %" PRIu64 " should hold write %u of %u, but starts like write "
			     "%" PRIu64 " to sector %" PRIu64,
			     sector, model->generations[sector], model->last_generation, found[1],
			     found[0]);
	}
}

void model_check_in_doubt(const struct model *model, struct extent extent, uint32_t generation,
			  const uint8_t *bytes)
{
	uint64_t end = extent.first_sector + extent.sector_count;
	for (uint64_t first = extent.first_sector; first < end;) {
		uint64_t next = min_u64(round_up(first + 1, MODEL_BLOCK_SECTORS), end);
		bool is_new = true;
		for (uint64_t i = 0; i < next - first; i++)
			is_new &= sector_is(first + i, generation, bytes + i * MODEL_SECTOR_BYTES);
		if (!is_new)
			model_check(model, (struct extent){first, next - first}, bytes);
		bytes += (next - first) * MODEL_SECTOR_BYTES;
		first = next;
	}
}
