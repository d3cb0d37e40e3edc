/* A lone node with storage that is missing, foreign or damaged (E2, E3). */
#include "tests/system/initiator.h"
#include "tests/system/storage.h"

#define DATA_BYTES (2 * MIB)

static const char *journal_of(const struct host *host)
{
	return textf("%s/ring", host->folder);
}

static const char *data_of(const struct host *host)
{
	return textf("%s/data", host->disk_path);
}

static void configure(struct host *host, const char *journal_path, const char *more)
{
	host_set_disks(host,
		       "{'path': '%s', 'size': '64M', 'journal': {'path': '%s', 'size': '8M'}%s}",
		       host->disk_path, journal_path, more);
}

static void store_data(struct host *host)
{
	daemon_start(host);
	SDADMIN_OK(host, "volume", "create", "v", "16M");
	host_export(host, 1, "v");
	initiator_write(initiator_login(host, 1), 0, random_bytes(test_seed(), DATA_BYTES),
			DATA_BYTES);
}

static struct host *stopped_host_with_data(const char *name)
{
	struct host *host = host_new(name);
	configure(host, journal_of(host), "");
	store_data(host);
	daemon_stop(host);
	return host;
}

static void expect_data(const struct host *host)
{
	initiator_expect(initiator_login(host, 1), 0, random_bytes(test_seed(), DATA_BYTES),
			 DATA_BYTES);
}

/* The daemon must name `culprit`, and change nothing in `paths`. */
static void expect_refusal_keeping(struct host *host, const char *culprit, const char *const *paths)
{
	const char *before = fingerprint_words(paths);
	ASSERT_CONTAINS(daemon_refusal(host), culprit);
	ck_assert_str_eq(fingerprint_words(paths), before);
}

static void expect_refusal(struct host *host, const char *culprit)
{
	const char *const *paths = WORDS(host->state_path, host->disk_path,
					 file_exists(journal_of(host)) ? journal_of(host) : NULL);
	expect_refusal_keeping(host, culprit, paths);
}

/* With `stand_in` (or nothing) in place of `path` the daemon refuses. Afterwards it is whole. */
static void expect_refusal_while_replaced(struct host *host, const char *path, const char *stand_in,
					  const char *culprit)
{
	RUN_OK("mv", path, test_path("aside"));
	if (stand_in != NULL)
		RUN_OK("cp", "-a", stand_in, path);
	expect_refusal(host, culprit);
	ck_assert(stand_in != NULL || !file_exists(path));
	RUN_OK("rm", "-rf", path);
	RUN_OK("mv", test_path("aside"), path);
	daemon_start(host);
	expect_data(host);
}

START_TEST(s2_an_unmounted_disk_is_not_formatted)
{
	struct host *host = stopped_host_with_data("a");
	folder_make(test_path("empty"));
	expect_refusal_while_replaced(host, host->disk_path, test_path("empty"), host->disk_path);
}
END_TEST

START_TEST(a_missing_journal_is_refused)
{
	struct host *host = stopped_host_with_data("a");
	expect_refusal_while_replaced(host, journal_of(host), NULL, journal_of(host));
}
END_TEST

START_TEST(a_missing_data_file_is_refused)
{
	struct host *host = stopped_host_with_data("a");
	expect_refusal_while_replaced(host, data_of(host), NULL, data_of(host));
}
END_TEST

START_TEST(another_nodes_journal_data_or_disk_is_refused)
{
	struct host *host = stopped_host_with_data("a");
	struct host *other = stopped_host_with_data("b");
	const char *ours[] = {journal_of(host), data_of(host), host->disk_path};
	const char *theirs[] = {journal_of(other), data_of(other), other->disk_path};
	expect_refusal_while_replaced(host, ours[_i], theirs[_i], ours[_i]);
}
END_TEST

START_TEST(a_disk_whose_state_dir_was_lost_is_refused)
{
	struct host *host = stopped_host_with_data("a");
	RUN_OK("mv", host->state_path, test_path("aside"));
	expect_refusal_keeping(host, host->disk_path, WORDS(host->disk_path, journal_of(host)));
	RUN_OK("rm", "-rf", host->state_path);
	RUN_OK("mv", test_path("aside"), host->state_path);
	daemon_start(host);
	expect_data(host);
}
END_TEST

START_TEST(a_disk_left_out_of_the_config_is_missed)
{
	struct host *host = stopped_host_with_data("a");
	host_set_disks(host, "%s", "");
	expect_refusal(host, host->disk_path);
}
END_TEST

/* Kills the daemon while `block` is in the journal, before later records, and not yet in place.
 * False if a checkpoint came first. */
static bool crash_with_block_in_journal(struct host *host, const uint8_t *block)
{
	struct initiator *initiator = initiator_login(host, 1);
	initiator_write(initiator, 8 * MIB, block, 4096);
	for (uint64_t i = 1; i < 4; i++)
		initiator_write(initiator, 8 * MIB + i * 4096, random_bytes(i, 4096), 4096);
	daemon_kill(host);
	return file_find(data_of(host), block, 4096) < 0;
}

START_TEST(a_damaged_journal_is_refused)
{
	struct host *host = stopped_host_with_data("a");
	const uint8_t *block = NULL;
	uint64_t seed = test_seed() + 100;
	WAIT_UNTIL((daemon_start(host), block = random_bytes(seed++, 4096),
		    crash_with_block_in_journal(host, block)));
	int64_t offset = file_find(journal_of(host), block, 256);
	ck_assert_int_ge(offset, 0);

	file_damage(journal_of(host), (uint64_t)offset + 100);
	expect_refusal(host, journal_of(host));
	file_damage(journal_of(host), (uint64_t)offset + 100);
	daemon_start(host);
	initiator_expect(initiator_login(host, 1), 8 * MIB, block, 4096);
}
END_TEST

START_TEST(a_damaged_block_is_a_medium_error_until_it_is_rewritten)
{
	struct host *host = stopped_host_with_data("a");
	const uint8_t *data = random_bytes(test_seed(), DATA_BYTES);
	int64_t offset = file_find(data_of(host), data + MIB, 4096);
	ck_assert_int_ge(offset, 0);
	file_damage(data_of(host), (uint64_t)offset + 4000);

	daemon_start(host);
	struct initiator *initiator = initiator_login(host, 1);
	uint8_t sector[512];
	ck_assert_uint_eq(initiator_try_read(initiator, MIB, sector, sizeof(sector)),
			  ANSWER_MEDIUM_ERROR);
	initiator_expect(initiator, 0, data, MIB);
	initiator_expect(initiator, MIB + 4096, data + MIB + 4096, MIB - 4096);
	initiator_write(initiator, MIB, data + MIB, 4096);
	expect_data(host);
}
END_TEST

START_TEST(two_daemons_cannot_share_a_disk)
{
	struct host *host = stopped_host_with_data("a");
	struct host *twin = host_new("twin");
	twin->name = host->name;
	twin->disk_path = host->disk_path;
	if (_i == 0)
		twin->state_path = host->state_path;
	else
		RUN_OK("cp", "-a", host->state_path, twin->state_path);
	configure(twin, journal_of(host), "");

	daemon_start(host);
	ASSERT_CONTAINS(daemon_refusal(twin), host->folder);
	expect_data(host);
}
END_TEST

START_TEST(a_second_daemon_does_not_take_the_socket)
{
	struct host *host = host_serving("v", "16M");
	struct host *other = host_new("b");
	other->socket_path = host->socket_path;
	host_set_disks(other, "%s", "");
	ASSERT_CONTAINS(daemon_refusal(other), host->socket_path);
	SDADMIN_OK(host, "volume", "info", "v");
}
END_TEST

static void put_partition_table(const char *device)
{
	/* One Linux partition of 2048 sectors, from sector 2048. */
	static const uint8_t entry[] = {0, 0, 2, 0, 0x83, 0, 2, 0, 0, 8, 0, 0, 0, 8, 0, 0};
	file_patch(device, 446, entry, sizeof(entry));
	file_patch(device, 510, "\x55\xaa", 2);
}

static void put_filesystem(const char *device)
{
	RUN_OK("mkfs.ext4", "-q", device);
}

static void put_another_nodes_data(const char *device)
{
	struct host *other = host_new("b");
	configure(other, journal_of(other), textf(", 'device': '%s'", device));
	store_data(other);
	daemon_stop(other);
}

static void (*const occupants[])(const char *device) = {put_partition_table, put_filesystem,
							put_another_nodes_data};

START_TEST(a_device_that_holds_something_is_refused)
{
	const char *device = loop_device_new("device", 64 * MIB);
	occupants[_i](device);
	struct host *host = host_new("a");
	configure(host, journal_of(host), textf(", 'device': '%s'", device));
	expect_refusal_keeping(host, device, WORDS(device));
	configure(host, device, "");
	expect_refusal_keeping(host, device, WORDS(device));
}
END_TEST

START_TEST(a_file_that_holds_something_is_not_made_a_journal)
{
	struct host *host = host_new("a");
	file_write_text(journal_of(host), "the only copy of a thesis\n");
	configure(host, journal_of(host), "");
	expect_refusal_keeping(host, journal_of(host), WORDS(journal_of(host)));
}
END_TEST

START_TEST(s26_a_dirty_cache_cannot_be_left_out_or_moved)
{
	struct host *host = host_new("a");
	const char *ssd = test_path("ssd");
	configure(host, journal_of(host), "");
	host_add_cache(host, ssd, "64M");
	store_data(host);
	SDADMIN_OK(host, "volume", "set", "v", "--cache", "writeback");
	const uint8_t *dirty = random_bytes(test_seed() + 1, MIB);
	initiator_write(initiator_login(host, 1), DATA_BYTES, dirty, MIB);
	daemon_kill(host);

	const char *const *paths = WORDS(ssd, host->state_path, host->disk_path, journal_of(host));
	json_t *section = config_replace(host, NULL, "cache", NULL);
	expect_refusal_keeping(host, ssd, paths);
	host_add_cache(host, test_path("other"), "64M");
	expect_refusal_keeping(host, ssd, paths);
	ck_assert_str_eq(RUN_OK("ls", "-A", test_path("other")).out, "");

	config_replace(host, NULL, "cache", section);
	daemon_start(host);
	expect_data(host);
	initiator_expect(initiator_login(host, 1), DATA_BYTES, dirty, MIB);
}
END_TEST

const char *system_add_tests(void)
{
	ADD_TEST(s2_an_unmounted_disk_is_not_formatted);
	ADD_TEST(a_missing_journal_is_refused);
	ADD_TEST(a_missing_data_file_is_refused);
	ADD_LOOP_TEST(another_nodes_journal_data_or_disk_is_refused, 3);
	ADD_TEST(a_disk_whose_state_dir_was_lost_is_refused);
	ADD_TEST(a_disk_left_out_of_the_config_is_missed);
	ADD_TEST(a_damaged_journal_is_refused);
	ADD_TEST(a_damaged_block_is_a_medium_error_until_it_is_rewritten);
	ADD_LOOP_TEST(two_daemons_cannot_share_a_disk, 2);
	ADD_TEST(a_second_daemon_does_not_take_the_socket);
	system_add(a_device_that_holds_something_is_refused, ARRAY_COUNT(occupants), NEEDS_ROOT);
	ADD_TEST(a_file_that_holds_something_is_not_made_a_journal);
	ADD_TEST(s26_a_dirty_cache_cannot_be_left_out_or_moved);
	return "refusals";
}
