/* The SSD cache in a cluster: what write-back keeps, what it waits for, and what reads save. */
#include "tests/system/rig.h"

#include <stdlib.h>
#include <string.h>

#define PIECE_BYTES (256 * KIB)
#define PIECE_COUNT 64
#define DATA_BYTES (PIECE_COUNT * PIECE_BYTES)

static bool is_dirty(const struct host *host)
{
	return json_is_true(
		json_object_get(SDADMIN_JSON(host, "volume", "info", RIG_VOLUME), "dirty"));
}

/* Node a owns the volume, which writes back over a slow link. */
static struct rig *rig_writing_back(void)
{
	setenv("CACHE_SIZE", "128MiB", 1);
	struct rig *rig = rig_serving(3, "64M");
	SDADMIN_PATIENTLY(rig->a, "volume", "set", RIG_VOLUME, "--cache", "writeback");
	RIG(rig, "slow", "100mbit");
	return rig;
}

static void expect_no_answer_yet(const struct host *host, struct initiator *initiator)
{
	unsigned answer =
		initiator_try(initiator, scsi_cdb_read16(0, 4096, 512, 0, 0, 0, 0, 0), NULL);
	ck_assert_msg(answer_is_passing(answer) || answer == ANSWER_DISCONNECTED, "%06x", answer);
	ck_assert(health_is(host, "unavailable"));
	ASSERT_CONTAINS(problems_of(host), "cache discard");
}

START_TEST(s23_every_gateway_sees_what_is_written_back)
{
	struct rig *rig = rig_writing_back();
	struct checker *checker = checker_start(rig->hosts, 3, 1, DATA_BYTES);
	checker_await(checker, rig->b);
	ck_assert(is_dirty(rig->c));
	checker_verify(checker, rig->c);

	/* A handover under load destages first. So does a clean stop. */
	checker_await(checker, rig->a);
	await_owner(rig->b);
	checker_await(checker, rig->c);
	RIG(rig, "stop", "b");
	checker_await(checker, rig->c);
	checker_verify(checker, rig->a);
}
END_TEST

START_TEST(a_dirty_volume_waits_for_its_owner_and_a_flushed_one_does_not)
{
	struct rig *rig = rig_writing_back();
	struct initiator *other = initiator_login(rig->b, 1);
	const uint8_t *data = random_bytes(test_seed(), DATA_BYTES);
	initiator_write(initiator_login(rig->a, 1), 0, data, DATA_BYTES);
	RIG(rig, "kill", "a");
	WAIT_UNTIL(!sees_node_up(rig->b, "a"));
	expect_no_answer_yet(rig->b, other);

	RIG(rig, "start", "a");
	initiator_expect(initiator_login(rig->b, 1), 0, data, DATA_BYTES);
	SDADMIN_PATIENTLY(rig->b, "cache", "flush", RIG_VOLUME);
	ck_assert(!is_dirty(rig->a));
	await_health(rig->a);
	RIG(rig, "kill", "a");
	initiator_expect(initiator_login(rig->c, 1), 0, data, DATA_BYTES);
}
END_TEST

/* Backwards, so that destaging in address order cannot pass for an earlier moment. */
static void write_pieces_backwards(const struct host *host, const uint8_t *data)
{
	struct initiator *initiator = initiator_login(host, 1);
	for (size_t i = PIECE_COUNT; i-- > 0;)
		initiator_write(initiator, i * PIECE_BYTES, data + i * PIECE_BYTES, PIECE_BYTES);
}

/* Old pieces, and then only new ones (C2). */
static void expect_an_earlier_moment(const uint8_t *found, const uint8_t *old, const uint8_t *new)
{
	size_t offset = 0;
	while (offset < DATA_BYTES && memcmp(found + offset, old + offset, PIECE_BYTES) == 0)
		offset += PIECE_BYTES;
	for (; offset < DATA_BYTES; offset += 4096)
		if (memcmp(found + offset, new + offset, 4096) != 0)
			ck_abort_msg("a mixture of two moments, at byte %zu", offset);
}

START_TEST(s24_a_lost_ssd_with_dirty_data_waits_for_a_discard)
{
	struct rig *rig = rig_writing_back();
	struct initiator *other = initiator_login(rig->b, 1);
	const uint8_t *old = random_bytes(test_seed(), DATA_BYTES);
	const uint8_t *new = random_bytes(test_seed() + 1, DATA_BYTES);
	write_pieces_backwards(rig->a, old);
	SDADMIN_PATIENTLY(rig->a, "cache", "flush", RIG_VOLUME);
	write_pieces_backwards(rig->a, new);
	RIG(rig, "kill", "a", "sdstored");
	const char *ssd = textf("%s/cache", rig->a->folder);
	RUN_OK("cp", "-a", ssd, test_path("old-ssd"));
	RIG(rig, "wipe", "a", "cache");
	RIG(rig, "start", "a");
	WAIT_UNTIL(sees_node_up(rig->b, "a"));
	expect_no_answer_yet(rig->b, other);
	ck_assert_str_eq(RUN_OK("ls", "-A", ssd).out, "");

	ck_assert_int_ne(SDADMIN(rig->b, "cache", "discard", RIG_VOLUME).status, 0);
	SDADMIN_PATIENTLY(rig->b, "cache", "discard", RIG_VOLUME, "--yes");
	const uint8_t *found = initiator_read(initiator_login(rig->c, 1), 0, DATA_BYTES);
	expect_an_earlier_moment(found, old, new);

	/* The SSD turns up again, and is not applied. */
	RIG(rig, "stop", "a", "sdstored");
	RUN_OK("rm", "-rf", ssd);
	RUN_OK("mv", test_path("old-ssd"), ssd);
	RIG(rig, "start", "a");
	await_owner(rig->a);
	initiator_expect(initiator_login(rig->a, 1), 0, found, DATA_BYTES);
}
END_TEST

/* Reads everything through node a, and says whether little of it crossed a's link. */
static bool is_read_from_cache(const struct rig *rig, const uint8_t *data)
{
	uint64_t before_bytes = bytes_sent_to(rig, rig->a);
	initiator_expect(initiator_login(rig->a, 1), 0, data, DATA_BYTES);
	return bytes_sent_to(rig, rig->a) - before_bytes < DATA_BYTES / 4;
}

START_TEST(clean_data_stays_warm_and_is_never_stale)
{
	struct rig *rig = rig_new(3);
	config_replace(rig->a, NULL, "disks", NULL);
	host_add_cache(rig->a, textf("%s/cache", rig->a->folder), "128M");
	rig_up(rig, 3);
	rig_add_volume(rig, "64M");
	uint8_t *data = random_bytes(test_seed(), DATA_BYTES);
	initiator_write(initiator_login(rig->a, 1), 0, data, DATA_BYTES);
	WAIT_UNTIL(is_read_from_cache(rig, data));

	RIG(rig, "stop", "a", "sdstored");
	memset(data + 5 * MIB, 0x5a, 4096);
	initiator_write(initiator_login(rig->b, 1), 5 * MIB, data + 5 * MIB, 4096);
	RIG(rig, "start", "a");
	await_owner(rig->a);
	ck_assert(is_read_from_cache(rig, data));

	/* With nothing dirty, losing the SSD costs only speed. */
	RIG(rig, "kill", "a", "sdstored");
	RIG(rig, "wipe", "a", "cache");
	RIG(rig, "start", "a");
	await_owner(rig->a);
	ck_assert(!is_read_from_cache(rig, data));
}
END_TEST

const char *system_add_tests(void)
{
	ADD_ROOT_TEST(s23_every_gateway_sees_what_is_written_back);
	ADD_ROOT_TEST(a_dirty_volume_waits_for_its_owner_and_a_flushed_one_does_not);
	ADD_ROOT_TEST(s24_a_lost_ssd_with_dirty_data_waits_for_a_discard);
	ADD_ROOT_TEST(clean_data_stays_warm_and_is_never_stale);
	return "cluster cache";
}
