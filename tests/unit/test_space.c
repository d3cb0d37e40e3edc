/* The engine's map of free space, against a plain array. */
#include "base/checksum.h"
#include "engine/space.h"
#include "tests/unit/unit.h"

#include <stdio.h>

#define SEED 20261225
#define SIZE_BYTES (2ULL * REGION_BLOCKS * BLOCK_BYTES + 5 * CHUNK_BYTES)
#define BLOCK_COUNT (SIZE_BYTES / BLOCK_BYTES)

enum modelled {
	FREE,
	HELD,
	USED
};

static struct heap heap;
static struct space space;

static void set_up(void)
{
	heap_init(&heap);
	space_init(&space, &heap, SIZE_BYTES);
}

static void tear_down(void)
{
	space_destroy(&space);
	ck_assert(heap_is_empty(&heap));
	heap_destroy(&heap);
}

static uint64_t use_chunk(uint16_t wanted, uint64_t homes[static CHUNK_BLOCKS])
{
	space_place(&space, wanted, homes);
	BIT_FOR_EACH (i, wanted)
		space_use(&space, homes[i]);
	return homes[__builtin_ctz(wanted)];
}

START_TEST(a_chunk_written_in_parts_lies_in_order)
{
	uint64_t homes[CHUNK_BLOCKS] = {NO_HOME};
	uint64_t other[CHUNK_BLOCKS] = {NO_HOME};

	use_chunk(0x0100, homes);
	use_chunk(0x0001, other);
	use_chunk(0xfeff, homes);
	for (uint32_t i = 0; i < CHUNK_BLOCKS; i++)
		ck_assert_uint_eq(homes[i], CHUNK_BLOCKS + i);
}
END_TEST

START_TEST(a_retired_block_is_not_reused_until_released)
{
	uint64_t first[CHUNK_BLOCKS] = {NO_HOME};
	uint64_t second[CHUNK_BLOCKS] = {NO_HOME};
	uint64_t third[CHUNK_BLOCKS] = {NO_HOME};

	use_chunk(UINT16_MAX, first);
	for (uint32_t i = 0; i < CHUNK_BLOCKS; i++)
		space_retire(&space, first[i]);
	ck_assert_uint_ne(use_chunk(UINT16_MAX, second), first[0]);
	for (uint32_t i = 0; i < CHUNK_BLOCKS; i++)
		space_release(&space, first[i]);
	ck_assert_uint_eq(use_chunk(UINT16_MAX, third), first[0]);
}
END_TEST

START_TEST(lone_blocks_can_fill_the_disk_and_a_full_region_has_no_bitmap)
{
	for (uint64_t i = 0; i < space_block_count(&space); i++) {
		uint64_t homes[CHUNK_BLOCKS] = {NO_HOME};
		use_chunk(0x0020, homes);
	}
	ck_assert_uint_eq(space_free_count(&space), 0);
	ck_assert_ptr_null(space.regions[1].used.slots);

	space_grow(&space, SIZE_BYTES + 1 * GIB);
	uint64_t homes[CHUNK_BLOCKS] = {NO_HOME};
	ck_assert_uint_eq(space_free_count(&space), 1 * GIB / BLOCK_BYTES);
	ck_assert_uint_eq(use_chunk(UINT16_MAX, homes), BLOCK_COUNT);
}
END_TEST

static void place_at_random(uint8_t *model, uint64_t random)
{
	uint16_t wanted = random % 2 == 0 ? UINT16_MAX : (uint16_t)(random >> 8);
	uint64_t homes[CHUNK_BLOCKS] = {NO_HOME};

	if (bit_count(wanted) > space_free_count(&space))
		return;
	space_place(&space, wanted, homes);
	BIT_FOR_EACH (i, wanted) {
		ck_assert(homes[i] >= CHUNK_BLOCKS && homes[i] < BLOCK_COUNT);
		ck_assert_int_eq(model[homes[i]], FREE);
		space_use(&space, homes[i]);
		model[homes[i]] = USED;
	}
}

static void free_at_random(uint8_t *model, uint64_t random)
{
	uint64_t first = (random >> 8) % BLOCK_COUNT;

	for (uint64_t block = first; block < min_u64(first + random % 97, BLOCK_COUNT); block++) {
		if (model[block] == USED)
			space_retire(&space, block);
		else if (model[block] == HELD)
			space_release(&space, block);
		model[block] = model[block] == USED ? HELD : FREE;
	}
}

START_TEST(random_use_matches_a_model_and_survives_export)
{
	static uint8_t model[BLOCK_COUNT];
	struct space loaded;

	printf("seed %d\n", SEED);
	for (uint64_t step = 0; step < 8000; step++) {
		uint64_t random = hash_mix(SEED + step);
		if ((random >> 56) % 4 != 0)
			place_at_random(model, random);
		else
			free_at_random(model, random);
	}

	space_init(&loaded, &heap, SIZE_BYTES);
	for (uint64_t i = 0; i < space_region_count(&space); i++) {
		uint16_t slots[REGION_SLOTS];
		space_export_region(&space, i, slots);
		ck_assert(space_import_region(&loaded, i, slots));
	}
	uint64_t free_count = 0;
	for (uint64_t block = CHUNK_BLOCKS; block < BLOCK_COUNT; block++) {
		ck_assert_int_eq(space_is_free(&space, block), model[block] == FREE);
		ck_assert_int_eq(space_is_used(&loaded, block), model[block] == USED);
		free_count += model[block] == FREE;
	}
	ck_assert_uint_eq(space_free_count(&space), free_count);
	space_destroy(&loaded);
}
END_TEST

START_TEST(a_region_outside_the_disk_is_refused)
{
	uint16_t slots[REGION_SLOTS] = {[0] = 1};
	ck_assert(!space_import_region(&space, 0, slots)); /* the label */
	ck_assert(!space_import_region(&space, 3, slots));
	slots[5] = 1;
	ck_assert(!space_import_region(&space, 2, slots));
}
END_TEST

const char *unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, a_chunk_written_in_parts_lies_in_order);
	tcase_add_test(tests, a_retired_block_is_not_reused_until_released);
	tcase_add_test(tests, lone_blocks_can_fill_the_disk_and_a_full_region_has_no_bitmap);
	tcase_add_test(tests, random_use_matches_a_model_and_survives_export);
	tcase_add_test(tests, a_region_outside_the_disk_is_refused);
	return "space";
}
