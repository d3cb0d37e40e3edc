/* A volume's front, through a real node: sectors, locks, sessions and deadlines. */
#include "base/checksum.h"
#include "tests/unit/node_fixture.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <stdlib.h>

#define SIZE_BYTES (20 * MIB + 3 * SECTOR_BYTES)

static struct node_fixture *fixture;
static struct request session;
static uint8_t model[SIZE_BYTES];
static uint64_t chance;

static uint64_t below(uint64_t limit)
{
	return hash_mix(chance += 0x9e3779b97f4a7c15ULL) % limit;
}

static void set_up(void)
{
	fixture = node_fixture_new(1);
	ck_assert_int_eq(node_fixture_start(fixture, NULL), STATUS_OK);
	ck_assert_int_eq(
		node_admin(fixture, "{'command': 'volume create', 'name': 'v', 'size': 20973056}"),
		STATUS_OK);
	session = node_session(fixture, 1, 1);
	memset(model, 0, sizeof(model));
}

static void tear_down(void)
{
	node_fixture_free(fixture);
}

static const struct reply *ask(enum request_kind kind, uint64_t offset, uint64_t size,
			       const void *data)
{
	struct request request = node_io(session, kind, offset, size, data);
	return node_ask(fixture, &request);
}

static void expect_model(uint64_t offset, uint64_t size)
{
	const struct reply *reply = ask(REQUEST_READ, offset, size, NULL);
	ck_assert_int_eq(reply->status, STATUS_OK);
	ck_assert_uint_eq(reply->data.size_bytes, size);
	ck_assert_msg(memcmp(reply->data.bytes, model + offset, size) == 0, "%zu bytes at %zu",
		      size, offset);
}

static void change(enum request_kind kind, uint64_t offset, uint64_t size)
{
	uint64_t salt = below(UINT64_MAX);
	uint64_t period = kind == REQUEST_WRITE ? size : SECTOR_BYTES;
	for (uint64_t i = 0; i < size; i += 8)
		store_be(model + offset + i, 8, kind == REQUEST_UNMAP ? 0 : salt + i % period);
	ck_assert_int_eq(
		ask(kind, offset, size, kind == REQUEST_UNMAP ? NULL : model + offset)->status,
		STATUS_OK);
}

/* Returns the mapped bytes. Whatever is not mapped must be zeros. */
static uint64_t check_map(uint64_t offset, uint64_t end)
{
	uint64_t mapped_bytes = 0;
	while (offset < end) {
		const struct reply *reply = ask(REQUEST_MAP, offset, end - offset, NULL);
		ck_assert_int_eq(reply->status, STATUS_OK);
		for (uint32_t i = 0; i < reply->map->run_count; i++) {
			struct map_run run = reply->map->runs[i];
			ck_assert_uint_le(run.size_bytes, end - offset);
			ck_assert(run.is_mapped || offset >= SIZE_BYTES ||
				  bytes_are_zero(model + offset,
						 min_u64(run.size_bytes, SIZE_BYTES - offset)));
			mapped_bytes += run.is_mapped ? run.size_bytes : 0;
			offset += run.size_bytes;
		}
	}
	return mapped_bytes;
}

START_TEST(any_run_of_sectors_matches_a_model)
{
	static const enum request_kind kinds[] = {REQUEST_WRITE, REQUEST_WRITE, REQUEST_WRITE_SAME,
						  REQUEST_UNMAP, REQUEST_READ,  REQUEST_MAP};
	const char *seed = getenv("SEED");
	chance = seed != NULL ? strtoull(seed, NULL, 0) : 1;
	printf("seed %llu\n", (unsigned long long)chance);
	for (int i = 0; i < 400; i++) {
		uint64_t size = (1 + below(i % 25 == 0 ? 16384 : 40)) * SECTOR_BYTES;
		uint64_t near = below(6) * OBJECT_BYTES + below(48) * SECTOR_BYTES;
		uint64_t offset =
			min_u64(subtract_or_zero(near, 24 * SECTOR_BYTES), SIZE_BYTES - size);
		enum request_kind kind = kinds[below(ARRAY_COUNT(kinds))];
		if (kind == REQUEST_READ)
			expect_model(offset, size);
		else if (kind == REQUEST_MAP)
			check_map(offset, offset + size);
		else
			change(kind, offset, size);
	}
	for (uint64_t offset = 0; offset < SIZE_BYTES; offset += 7 * MIB)
		expect_model(offset, min_u64(7 * MIB, SIZE_BYTES - offset));
}
END_TEST

START_TEST(s5_the_largest_transfer_at_an_odd_offset_spans_three_objects)
{
	change(REQUEST_WRITE, 0, 8 * MIB);
	change(REQUEST_WRITE, OBJECT_BYTES - SECTOR_BYTES, TRANSFER_BYTES_MAX);
	expect_model(OBJECT_BYTES - 3 * SECTOR_BYTES, TRANSFER_BYTES_MAX);
	expect_model(OBJECT_BYTES + 3 * SECTOR_BYTES, TRANSFER_BYTES_MAX);
	ck_assert_int_eq(ask(REQUEST_VERIFY, SECTOR_BYTES, 8 * MIB, NULL)->status, STATUS_OK);
}
END_TEST

START_TEST(writes_to_the_sectors_of_one_block_all_land)
{
	struct node_answer *answers[64];
	for (size_t i = 0; i < ARRAY_COUNT(answers); i++) {
		uint64_t offset = i * 5 % ARRAY_COUNT(answers) * SECTOR_BYTES;
		memset(model + offset, (int)i + 1, SECTOR_BYTES);
		struct request write =
			node_io(session, REQUEST_WRITE, offset, SECTOR_BYTES, model + offset);
		answers[i] = node_send(fixture, &write);
	}
	expect_model(0, ARRAY_COUNT(answers) * SECTOR_BYTES);
	for (size_t i = 0; i < ARRAY_COUNT(answers); i++)
		ck_assert_int_eq(node_await(fixture, answers[i])->status, STATUS_OK);
}
END_TEST

START_TEST(unmapping_parts_of_blocks_takes_no_space_and_frees_it)
{
	change(REQUEST_UNMAP, SECTOR_BYTES, 9 * MIB);
	ck_assert_uint_eq(check_map(0, SIZE_BYTES), 0);
	change(REQUEST_WRITE, 0, 3 * BLOCK_BYTES);
	change(REQUEST_UNMAP, SECTOR_BYTES, 2 * BLOCK_BYTES);
	expect_model(0, 4 * BLOCK_BYTES);
	ck_assert_uint_eq(check_map(0, SIZE_BYTES), 2 * BLOCK_BYTES);
	change(REQUEST_UNMAP, 0, SECTOR_BYTES);
	ck_assert_uint_eq(check_map(0, SIZE_BYTES), BLOCK_BYTES);
}
END_TEST

START_TEST(a_map_of_more_runs_than_fit_stops_short)
{
	change(REQUEST_WRITE, 0, 2 * MIB);
	for (uint64_t block = 0; block < 2 * MIB / BLOCK_BYTES; block += 2)
		change(REQUEST_UNMAP, block * BLOCK_BYTES, BLOCK_BYTES);
	ck_assert_uint_eq(ask(REQUEST_MAP, 0, SIZE_BYTES, NULL)->map->run_count, MAP_RUNS_MAX);
	ck_assert_uint_eq(check_map(SECTOR_BYTES, SIZE_BYTES), MIB);
}
END_TEST

START_TEST(the_end_is_the_catalogs_size)
{
	change(REQUEST_WRITE, SIZE_BYTES - SECTOR_BYTES, SECTOR_BYTES);
	for (enum request_kind kind = REQUEST_READ; kind <= REQUEST_MAP; kind++) {
		bool has_data = kind == REQUEST_WRITE || kind == REQUEST_WRITE_SAME;
		ck_assert_int_eq(ask(kind, SIZE_BYTES - SECTOR_BYTES, 2 * SECTOR_BYTES,
				     has_data ? model : NULL)
					 ->status,
				 STATUS_RANGE);
	}
	expect_model(SIZE_BYTES - SECTOR_BYTES, SECTOR_BYTES);

	ck_assert_int_eq(node_admin(fixture, "{'command': 'volume resize', 'name': 'v', "
					     "'size': 70368744177664}"),
			 STATUS_OK);
	ck_assert_uint_eq(node_ask(fixture, &session)->volume.size_bytes, VOLUME_BYTES_MAX);
	ck_assert_int_eq(ask(REQUEST_WRITE, VOLUME_BYTES_MAX - 512, 512, model)->status, STATUS_OK);
	ck_assert_uint_eq(check_map(0, VOLUME_BYTES_MAX), 2 * BLOCK_BYTES);
}
END_TEST

START_TEST(r8_nothing_starts_after_its_time)
{
	uint8_t ones[SECTOR_BYTES];
	memset(ones, 1, sizeof(ones));
	struct request late = node_io(session, REQUEST_WRITE, 0, sizeof(ones), ones);
	late.not_after_ms = node_ask(fixture, &session)->clock_ms - 1;
	ck_assert_int_eq(node_ask(fixture, &late)->status, STATUS_TIMEOUT);
	expect_model(0, BLOCK_BYTES);
}
END_TEST

START_TEST(r8_a_write_that_waits_for_its_lock_dies_with_its_session)
{
	uint8_t twos[BLOCK_BYTES];
	memset(twos, 2, sizeof(twos));
	memset(model, 1, BLOCK_BYTES);
	struct request first = node_io(session, REQUEST_WRITE, 0, BLOCK_BYTES, model);
	struct request second = node_io(session, REQUEST_WRITE, 0, BLOCK_BYTES, twos);
	/* All three leave in one system call, and so arrive in one turn. */
	struct node_answer *holder = node_send(fixture, &first);
	struct node_answer *waiter = node_send(fixture, &second);
	session = node_session(fixture, 1, 2);

	expect_model(0, BLOCK_BYTES);
	ck_assert_int_eq(node_await(fixture, holder)->status, STATUS_OK);
	ck_assert_int_eq(node_await(fixture, waiter)->status, STATUS_STALE);
	ck_assert_int_eq(node_ask(fixture, &second)->status, STATUS_STALE);
}
END_TEST

START_TEST(r8_what_a_dead_client_left_unread_never_lands)
{
	uint8_t ones[BLOCK_BYTES];
	memset(ones, 1, sizeof(ones));
	struct request refresh = session;
	struct request bulky = node_io(session, REQUEST_WRITE_SAME, 8 * MIB, 8 * MIB, model);
	struct request unread = node_io(session, REQUEST_WRITE, 0, sizeof(ones), ones);
	/* The second fills the budget, so the third stays unread when the first is answered. */
	struct node_answer *first = node_send(fixture, &refresh);
	node_send(fixture, &bulky);
	node_send(fixture, &unread);
	node_await(fixture, first);
	node_fixture_reconnect(fixture);

	session = node_session(fixture, 2, 1);
	expect_model(8 * MIB, BLOCK_BYTES);
	while (node_ask(fixture, &refresh)->status == STATUS_OK)
		continue;
	expect_model(0, BLOCK_BYTES);
}
END_TEST

START_TEST(r8_a_session_ends_with_its_owner)
{
	change(REQUEST_WRITE, 0, BLOCK_BYTES);
	struct request old = node_io(session, REQUEST_UNMAP, 0, BLOCK_BYTES, NULL);
	node_fixture_stop(fixture);
	ck_assert_int_eq(node_fixture_start(fixture, NULL), STATUS_OK);
	session = node_session(fixture, 2, 1);
	ck_assert_int_eq(node_ask(fixture, &old)->status, STATUS_STALE);
	expect_model(0, BLOCK_BYTES);
}
END_TEST

START_TEST(stopping_lets_go_of_requests_in_flight)
{
	struct node_answer *answers[32];
	for (size_t i = 0; i < ARRAY_COUNT(answers); i++) {
		struct request write = node_io(session, REQUEST_WRITE, 512, 64 * KIB, model);
		answers[i] = node_send(fixture, &write);
	}
	ck_assert_int_eq(node_await(fixture, answers[0])->status, STATUS_OK);
}
END_TEST

const char *unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, any_run_of_sectors_matches_a_model);
	tcase_add_test(tests, s5_the_largest_transfer_at_an_odd_offset_spans_three_objects);
	tcase_add_test(tests, writes_to_the_sectors_of_one_block_all_land);
	tcase_add_test(tests, unmapping_parts_of_blocks_takes_no_space_and_frees_it);
	tcase_add_test(tests, a_map_of_more_runs_than_fit_stops_short);
	tcase_add_test(tests, the_end_is_the_catalogs_size);
	tcase_add_test(tests, r8_nothing_starts_after_its_time);
	tcase_add_test(tests, r8_a_write_that_waits_for_its_lock_dies_with_its_session);
	tcase_add_test(tests, r8_what_a_dead_client_left_unread_never_lands);
	tcase_add_test(tests, r8_a_session_ends_with_its_owner);
	tcase_add_test(tests, stopping_lets_go_of_requests_in_flight);
	return "volume";
}
