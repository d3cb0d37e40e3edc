/* What the engine does with each kind of request. The simulator covers crashes and concurrency. */
#include "tests/unit/engine_fixture.h"
#include "tests/unit/unit.h"

static struct engine_fixture fixture;

static void set_up(void)
{
	fixture_create(&fixture);
	ck_assert_int_eq(fixture_format(&fixture), STATUS_OK);
	ck_assert_int_eq(fixture_open(&fixture), STATUS_OK);
}

static void tear_down(void)
{
	fixture_destroy(&fixture);
}

static void restart(void)
{
	fixture_stop(&fixture);
	ck_assert_int_eq(fixture_open(&fixture), STATUS_OK);
}

static void write_ok(uint32_t index, uint32_t first_block, uint32_t block_count, uint8_t fill)
{
	ck_assert_int_eq(fixture_write(&fixture, index, first_block, block_count, fill), STATUS_OK);
}

START_TEST(small_and_large_writes_read_back)
{
	write_ok(3, 5, 100, 0xaa);
	write_ok(3, 20, 1, 0xbb);
	write_ok(3, 30, 4, 0);
	for (int round = 0; round < 2; round++) {
		ck_assert_int_eq(fixture_read(&fixture, 3, 0, 5), 0);
		ck_assert_int_eq(fixture_read(&fixture, 3, 5, 15), 0xaa);
		ck_assert_int_eq(fixture_read(&fixture, 3, 20, 1), 0xbb);
		ck_assert_int_eq(fixture_read(&fixture, 3, 30, 4), 0);
		ck_assert_int_eq(fixture_read(&fixture, 3, 34, 71), 0xaa);
		ck_assert_uint_eq(engine_usage(fixture.engine, FIXTURE_LAYER, 3).block_count, 96);
		ck_assert_uint_eq(engine_stats(fixture.engine).used_bytes, 96 * BLOCK_BYTES);
		restart();
	}
}
END_TEST

START_TEST(whole_chunks_are_not_written_to_the_journal)
{
	uint64_t before_bytes = engine_stats(fixture.engine).journal_used_bytes;
	write_ok(0, 0, OBJECT_BLOCKS, 1);
	ck_assert_uint_le(engine_stats(fixture.engine).journal_used_bytes - before_bytes, 16 * KIB);
}
END_TEST

START_TEST(r1_a_change_applies_only_on_the_version_that_it_follows)
{
	struct change change = {.kind = CHANGE_WRITE,
				.object = {FIXTURE_LAYER, 0},
				.follows = {1, 5},
				.version = {1, 6},
				.written = block_set_range(0, 32)};

	write_ok(0, 0, 1, 1);
	ck_assert_int_eq(fixture_change(&fixture, &change, 2), STATUS_CONFLICT);
	ck_assert_int_eq(fixture_read(&fixture, 0, 0, 1), 1);
	ck_assert_uint_eq(engine_stats(fixture.engine).used_bytes, BLOCK_BYTES);
}
END_TEST

START_TEST(an_emptied_object_keeps_its_version_until_it_is_removed)
{
	struct change removal = {.kind = CHANGE_INSTALL,
				 .object = {FIXTURE_LAYER, 0},
				 .follows = {1, 2},
				 .replaced = ALL_CHUNKS};

	write_ok(0, 0, 40, 1);
	write_ok(0, 0, OBJECT_BLOCKS, 0);
	restart();
	ck_assert_uint_eq(fixture_list(&fixture, 0, 0).versions[0].sequence, 2);
	ck_assert_uint_eq(engine_stats(fixture.engine).used_bytes, 0);

	ck_assert_int_eq(fixture_change(&fixture, &removal, 0), STATUS_OK);
	restart();
	ck_assert(version_equal(fixture_list(&fixture, 0, 0).versions[0], VERSION_NONE));
	ck_assert_uint_eq(engine_usage(fixture.engine, FIXTURE_LAYER, 0).object_count, 0);
}
END_TEST

START_TEST(an_install_replaces_chunks_and_keeps_a_lost_block_lost)
{
	struct version chunk_versions[OBJECT_CHUNKS] = {[1] = {2, 3}};
	struct change install = {.kind = CHANGE_INSTALL,
				 .object = {FIXTURE_LAYER, 0},
				 .follows = {1, 1},
				 .version = {2, 9},
				 .replaced = 0x6,
				 .chunk_versions = chunk_versions,
				 .written = block_set_range(16, 2),
				 .zeroed = block_set_range(18, 1),
				 .lost = block_set_range(17, 1)};
	struct change repair = {.kind = CHANGE_REPAIR,
				.object = {FIXTURE_LAYER, 0},
				.follows = {2, 9},
				.version = {2, 9},
				.written = block_set_range(17, 1)};

	write_ok(0, 0, 48, 1);
	ck_assert_int_eq(fixture_change(&fixture, &install, 2), STATUS_OK);
	restart();
	ck_assert_int_eq(fixture_read(&fixture, 0, 0, 16), 1);
	ck_assert_int_eq(fixture_read(&fixture, 0, 16, 1), 2);
	ck_assert_int_eq(fixture_read(&fixture, 0, 17, 1), -2);
	ck_assert_int_eq(fixture_read(&fixture, 0, 18, 30), 0);

	ck_assert_int_eq(fixture_change(&fixture, &repair, 3), STATUS_OK);
	ck_assert_int_eq(fixture_read(&fixture, 0, 17, 1), 3);
	struct object_summary summary = fixture_summary(&fixture, 0);
	ck_assert(version_equal(summary.chunk_versions[1], chunk_versions[1]));
	ck_assert(version_equal(summary.chunk_versions[2], VERSION_NONE));
	ck_assert_uint_eq(summary.unmapped.chunks[1], 0x4);
}
END_TEST

START_TEST(a_list_skips_empty_pages)
{
	uint32_t far_index = object_index_at(9, 2000, 63);

	write_ok(far_index, 0, 1, 1);
	for (int round = 0; round < 2; round++) {
		ck_assert_uint_eq(fixture_list(&fixture, 9, 0).next_page, 2000);
		ck_assert_uint_eq(fixture_list(&fixture, 9, 2000).versions[63].sequence, 1);
		ck_assert_uint_eq(fixture_list(&fixture, 9, 2000).next_page, PAGE_NONE);
		ck_assert_uint_eq(fixture_list(&fixture, 10, 0).next_page, PAGE_NONE);
		restart();
	}
}
END_TEST

START_TEST(e5_a_full_disk_takes_overwrites_and_unmaps)
{
	uint32_t index = 0;
	while (engine_stats(fixture.engine).free_bytes > 0)
		write_ok(index++, 0, OBJECT_BLOCKS / 4, 1);
	for (uint8_t fill = 2; fill < 12; fill++)
		write_ok(0, 0, OBJECT_BLOCKS / 4, fill);

	while (fixture_write(&fixture, index, 0, OBJECT_BLOCKS, 1) == STATUS_OK)
		index++;
	ck_assert_int_eq(fixture_write(&fixture, index, 0, OBJECT_BLOCKS, 1), STATUS_FULL);
	write_ok(index - 1, 0, OBJECT_BLOCKS, 0);
	write_ok(index, 0, OBJECT_BLOCKS, 1);
	ck_assert_int_eq(fixture_read(&fixture, 0, 0, OBJECT_BLOCKS / 4), 11);
}
END_TEST

START_TEST(e4_memory_does_not_grow_with_what_is_stored)
{
	struct heap *heap = io_heap(fixture.io);

	fixture.options.memory_bytes = 64 * KIB;
	restart();
	for (uint32_t i = 0; i < 600; i++) {
		write_ok(i * GROUP_COUNT, 0, 2, (uint8_t)(1 + i % 200));
		ck_assert_uint_lt(heap->allocation_count, 200);
		ck_assert_uint_lt(heap->live_buffer_bytes, 256 * KIB);
	}
	for (uint32_t i = 0; i < 600; i++)
		ck_assert_int_eq(fixture_read(&fixture, i * GROUP_COUNT, 0, 2), 1 + i % 200);
}
END_TEST

START_TEST(a_disk_grows_and_never_shrinks)
{
	uint64_t capacity_bytes = engine_stats(fixture.engine).capacity_bytes;

	write_ok(0, 0, 1, 1);
	fixture.options.size_bytes = 64 * MIB;
	restart();
	ck_assert_uint_eq(engine_stats(fixture.engine).capacity_bytes, capacity_bytes + 32 * MIB);
	ck_assert_int_eq(fixture_read(&fixture, 0, 0, 1), 1);

	fixture_stop(&fixture);
	fixture.options.size_bytes = 32 * MIB;
	ck_assert_int_eq(fixture_open(&fixture), STATUS_INVALID);
	ck_assert_ptr_nonnull(strstr(fixture.error.message, "cannot shrink"));
}
END_TEST

const char *unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, small_and_large_writes_read_back);
	tcase_add_test(tests, whole_chunks_are_not_written_to_the_journal);
	tcase_add_test(tests, r1_a_change_applies_only_on_the_version_that_it_follows);
	tcase_add_test(tests, an_emptied_object_keeps_its_version_until_it_is_removed);
	tcase_add_test(tests, an_install_replaces_chunks_and_keeps_a_lost_block_lost);
	tcase_add_test(tests, a_list_skips_empty_pages);
	tcase_add_test(tests, e5_a_full_disk_takes_overwrites_and_unmaps);
	tcase_add_test(tests, e4_memory_does_not_grow_with_what_is_stored);
	tcase_add_test(tests, a_disk_grows_and_never_shrinks);
	return "engine";
}
