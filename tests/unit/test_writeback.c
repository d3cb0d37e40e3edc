/* The write-back tier's decisions. The simulator and the system tests run the tier itself. */
#include "cache/dirty.h"
#include "cache/throttle.h"
#include "tests/unit/unit.h"

static const struct throttle_facts alone = {
	.limit = 1 * GIB, .volume_count = 1, .copies_free_bytes = 1 * TIB, .age_ms_max = 300000};

START_TEST(two_generations_share_the_limit_and_so_do_volumes)
{
	struct throttle_facts facts = alone;
	ck_assert_uint_eq(throttle_budget(facts), 512 * MIB);
	facts.volume_count = 4;
	ck_assert_uint_eq(throttle_budget(facts), 128 * MIB);
	facts.others_weight = 1000 * MIB;
	facts.frozen_weight = 4 * MIB;
	ck_assert_uint_eq(throttle_budget(facts), 20 * MIB);
	facts.others_weight = 2 * GIB;
	ck_assert_uint_eq(throttle_budget(facts), THROTTLE_BUDGET_MIN);
}
END_TEST

START_TEST(the_budget_is_what_the_link_moves_in_half_the_age)
{
	struct throttle_facts facts = alone;
	facts.weight_per_s = 10 * MIB;
	facts.age_ms_max = 20000;
	ck_assert_uint_eq(throttle_budget(facts), 100 * MIB);
}
END_TEST

START_TEST(r9_a_full_budget_can_still_be_destaged)
{
	struct throttle_facts facts = alone;
	facts.copies_free_bytes = 80 * MIB;
	uint64_t budget = throttle_budget(facts);
	ck_assert(throttle_copies_have_room(2 * budget, 1, facts.copies_free_bytes));
	ck_assert(!throttle_copies_have_room(41 * MIB, 1, facts.copies_free_bytes));
}
END_TEST

START_TEST(a_drain_ends_however_fast_the_volume_is_written)
{
	struct throttle_facts facts = alone;
	uint32_t cycle_count = 0;

	facts.is_draining = true;
	for (facts.frozen_weight = 512 * MIB; facts.frozen_weight > 0; cycle_count++)
		facts.frozen_weight = throttle_budget(facts);
	ck_assert_uint_eq(cycle_count, 13);
}
END_TEST

START_TEST(at_the_limit_room_is_earned_step_by_step)
{
	uint64_t before = throttle_allowance(1000 * MIB, 1000 * MIB, 0);

	ck_assert_uint_eq(before, 20 * MIB);
	for (uint32_t progress = 1; progress <= THROTTLE_PROGRESS_DONE; progress++) {
		uint64_t now = throttle_allowance(1000 * MIB, 1000 * MIB, progress);
		ck_assert(now > before && now - before <= 1 * MIB);
		before = now;
	}
	ck_assert_uint_eq(before, 1000 * MIB);
	ck_assert_uint_eq(throttle_allowance(1000 * MIB, 1 * MIB, 0), 999 * MIB);
}
END_TEST

START_TEST(layers_of_dirty_data_are_a_format)
{
	ck_assert_uint_eq(dirty_layer(0x123, DIRTY_HEADER_SLOT), 0x800000000000091cULL);
	ck_assert_uint_eq(dirty_id_of_layer(dirty_layer(DIRTY_ID_MASK, 3)), DIRTY_ID_MASK);
	ck_assert_uint_eq(dirty_id_of_layer(0x918), 0);
}
END_TEST

START_TEST(overwrites_collapse_and_pieces_cover_the_object_once)
{
	struct heap heap;
	struct block_set none = {{0}};
	struct block_set large = block_set_range(3, 300);
	struct block_set hole = block_set_range(10, 20);
	struct block_set scattered = {{0}};

	heap_init(&heap);
	struct generation *generation = generation_new(&heap, 0);
	for (uint32_t block = 400; block < OBJECT_BLOCKS; block += 3)
		block_set_add(&scattered, block);
	generation_add(generation, 9, &large, &none);
	generation_add(generation, 9, &large, &none);
	generation_add(generation, 9, &scattered, &none);
	const struct dirty_object *object = generation_add(generation, 9, &none, &hole);
	ck_assert_uint_eq(generation->block_count, 280 + 208);
	ck_assert_uint_eq(generation_seek(generation, 2, 100), 9);
	ck_assert_uint_eq(generation_seek(generation, 10, 100), 100);

	struct dirty_piece piece;
	uint32_t written_count = 0;
	uint32_t zeroed_count = 0;
	for (uint32_t chunk = 0; dirty_next_piece(object, &chunk, &piece);) {
		ck_assert_uint_le(block_set_count(&piece.written), 64);
		BLOCK_SET_FOR_EACH (block, &piece.written)
			ck_assert(block_set_has(&object->written, block));
		written_count += block_set_count(&piece.written);
		zeroed_count += block_set_count(&piece.zeroed);
	}
	ck_assert_uint_eq(written_count, generation->block_count);
	ck_assert_uint_eq(zeroed_count, 20);
	generation_free(generation);
	ck_assert(heap_is_empty(&heap));
}
END_TEST

const char *unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, two_generations_share_the_limit_and_so_do_volumes);
	tcase_add_test(tests, the_budget_is_what_the_link_moves_in_half_the_age);
	tcase_add_test(tests, r9_a_full_budget_can_still_be_destaged);
	tcase_add_test(tests, a_drain_ends_however_fast_the_volume_is_written);
	tcase_add_test(tests, at_the_limit_room_is_earned_step_by_step);
	tcase_add_test(tests, layers_of_dirty_data_are_a_format);
	tcase_add_test(tests, overwrites_collapse_and_pieces_cover_the_object_once);
	return "write-back";
}
