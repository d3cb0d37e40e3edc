/* A real lone node with an SSD: what it does with it at start-up, and the cache's commands. */
#include "tests/unit/node_fixture.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <unistd.h>

#define DESTAGED 1
#define DIRTY 2

static struct node_fixture *fixture;

static void place_cache(const char *name)
{
	fixture->config.has_cache = true;
	fixture->config.cache.disk = fixture->config.disks[0];
	snprintf(fixture->config.cache.disk.path, PATH_BYTES, "%s/%s", fixture->folder, name);
}

static struct request new_session(void)
{
	return node_session(fixture, 1, fixture->last_id + 1);
}

static void write_block(uint8_t first_byte)
{
	uint8_t block[BLOCK_BYTES] = {first_byte};
	struct request write = node_io(new_session(), REQUEST_WRITE, 0, BLOCK_BYTES, block);
	ck_assert_int_eq(node_ask(fixture, &write)->status, STATUS_OK);
}

static uint8_t read_block(void)
{
	struct request read = node_io(new_session(), REQUEST_READ, 0, BLOCK_BYTES, NULL);
	const struct reply *reply = node_ask(fixture, &read);
	ck_assert_int_eq(reply->status, STATUS_OK);
	return reply->data.bytes[0];
}

static bool is_true(const char *key)
{
	return json_is_true(json_object_get(fixture->document, key));
}

static bool is_dirty(void)
{
	EXPECT_ADMIN("{'command': 'volume info', 'name': 'v'}", STATUS_OK);
	return is_true("dirty");
}

static void flush(void)
{
	EXPECT_ADMIN("{'command': 'cache flush', 'name': 'v'}", STATUS_OK);
	while (!is_true("done")) {
		char request[128];
		snprintf(request, sizeof(request),
			 "{'command': 'cache flush', 'name': 'v', 'ticket': '%s'}",
			 node_admin_text(fixture, "ticket"));
		EXPECT_ADMIN(request, STATUS_OK);
	}
	ck_assert(!is_dirty());
}

static json_int_t dirty_bytes(void)
{
	json_int_t size_bytes = 0;
	EXPECT_ADMIN("{'command': 'cache status'}", STATUS_OK);
	ck_assert_int_eq(
		json_unpack(fixture->document, "{s[{sI}]}", "volumes", "dirty_bytes", &size_bytes),
		0);
	return size_bytes;
}

/* Leaves the node stopped, with DESTAGED on the disk and, if asked, DIRTY over it on the SSD. */
static void store_and_stop(bool stays_dirty)
{
	write_block(DESTAGED);
	EXPECT_ADMIN("{'command': 'volume set', 'name': 'v', 'cache': 'writeback'}", STATUS_OK);
	EXPECT_WORDS(node_admin_text(fixture, "warning"), "if that SSD is lost");
	/* Writes go through until the mark is in the catalog. */
	while (stays_dirty && dirty_bytes() == 0)
		write_block(DIRTY);
	ck_assert(is_dirty() == stays_dirty);
	node_fixture_stop(fixture);
}

static void set_up(void)
{
	fixture = node_fixture_new(1);
	place_cache("ssd");
	node_expect_start(fixture);
	EXPECT_ADMIN("{'command': 'volume create', 'name': 'v', 'size': 8388608}", STATUS_OK);
}

static void tear_down(void)
{
	node_fixture_free(fixture);
}

START_TEST(s26_a_dirty_cache_may_move_but_not_be_left_out)
{
	store_and_stop(true);
	fixture->config.has_cache = false;
	node_expect_refusal(fixture, "/ssd, and node.json names none");
	place_cache("ssd");
	fixture->config.cache.disk.size_bytes /= 2;
	node_expect_refusal(fixture, "cannot shrink");
	place_cache("other");
	node_expect_refusal(fixture, "/ssd, and node.json names another");
	ck_assert_int_ne(access(fixture->config.cache.disk.path, F_OK), 0);

	node_fixture_move(fixture, "ssd", "other");
	node_expect_start(fixture);
	ck_assert_uint_eq(read_block(), DIRTY);
	flush();
	node_fixture_stop(fixture);
	fixture->config.has_cache = false;
	node_expect_start(fixture);
	ck_assert_uint_eq(read_block(), DIRTY);
	node_await_health(fixture, "ok");
	node_expect_problem(fixture, "writes through");
}
END_TEST

START_TEST(s24_a_lost_dirty_ssd_is_left_alone_until_a_discard)
{
	static const char *const lost[] = {"ssd", "ssd/journal"};
	store_and_stop(true);
	node_fixture_move(fixture, lost[_i], "aside");
	char path[PATH_BYTES];
	snprintf(path, sizeof(path), "%s/%s", fixture->folder, lost[_i]);
	node_expect_start(fixture);
	node_await_health(fixture, "unavailable");
	node_expect_problem(fixture, "sdadmin cache discard v");
	EXPECT_ADMIN("{'command': 'cache flush', 'name': 'v'}", STATUS_FAILED);
	EXPECT_ADMIN("{'command': 'cache discard', 'name': 'v', 'dry_run': true}", STATUS_OK);
	EXPECT_WORDS(node_admin_text(fixture, "message"), "would lose");
	ck_assert_int_ne(access(path, F_OK), 0);

	EXPECT_ADMIN("{'command': 'cache discard', 'name': 'v'}", STATUS_OK);
	uint8_t found = read_block();
	ck_assert(found == DESTAGED || found == DIRTY);
	node_await_health(fixture, "ok");
	ck_assert_int_eq(access(path, F_OK), 0);
	EXPECT_ADMIN("{'command': 'cache discard', 'name': 'v'}", STATUS_FAILED);
}
END_TEST

static const char *ssd_state(void)
{
	const char *state = NULL;
	EXPECT_ADMIN("{'command': 'cache status'}", STATUS_OK);
	ck_assert_int_eq(json_unpack(fixture->document, "{s[{ss}]}", "nodes", "state", &state), 0);
	return state;
}

START_TEST(a_damaged_clean_ssd_costs_only_speed)
{
	static const char *const rows[][2] = {
		{"ssd", "ok"}, {"ssd/journal", "ok"}, {"ssd/metadata", "failed"}};
	store_and_stop(false);
	node_fixture_move(fixture, rows[_i][0], "aside");
	node_expect_start(fixture);
	ck_assert_uint_eq(read_block(), DESTAGED);
	ck_assert_str_eq(ssd_state(), rows[_i][1]);
	write_block(DIRTY);
	node_await_health(fixture, "ok");
}
END_TEST

START_TEST(a_disk_and_an_ssd_are_never_taken_for_each_other)
{
	store_and_stop(false);
	node_fixture_move(fixture, "ssd", "aside");
	node_fixture_move(fixture, "disk0", "ssd");
	node_fixture_move(fixture, "aside", "disk0");
	node_expect_refusal(fixture, "belongs to another node");

	fixture->config.disk_count = 0;
	ck_assert_int_eq(node_fixture_start(fixture, fixture->config.disks[0].path), STATUS_OK);
	ck_assert_str_eq(ssd_state(), "failed");
}
END_TEST

START_TEST(a_ticket_is_checked)
{
	EXPECT_ADMIN("{'command': 'cache flush', 'name': 'v', 'ticket': 7}", STATUS_INVALID);
	EXPECT_ADMIN("{'command': 'cache flush', 'name': 'v', "
		     "'ticket': '0123456789abcdef0123456789abcdeX'}",
		     STATUS_INVALID);
	EXPECT_ADMIN("{'command': 'cache flush', 'name': 'w'}", STATUS_MISSING);
}
END_TEST

const char *unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, s26_a_dirty_cache_may_move_but_not_be_left_out);
	tcase_add_loop_test(tests, s24_a_lost_dirty_ssd_is_left_alone_until_a_discard, 0, 2);
	tcase_add_loop_test(tests, a_damaged_clean_ssd_costs_only_speed, 0, 3);
	tcase_add_test(tests, a_disk_and_an_ssd_are_never_taken_for_each_other);
	tcase_add_test(tests, a_ticket_is_checked);
	return "node cache";
}
