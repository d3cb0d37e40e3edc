/* One node keeps what it acknowledged, whatever is killed and wherever it stores it (P1). */
#include "tests/system/checker.h"
#include "tests/system/storage.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#define CHECKED_BYTES (24 * MIB)

/* A host that has a cache writes back. */
static struct checker *serve_under_load(struct host *host)
{
	bool has_cache =
		json_object_get(json_load_file(host->config_path, 0, NULL), "cache") != NULL;
	daemon_start(host);
	SDADMIN_OK(host, "volume", "create", "v", "64M", "--cache",
		   has_cache ? "writeback" : "writethrough");
	host_export(host, 1, "v");
	return checker_start(&host, 1, 1, CHECKED_BYTES);
}

/* Every third round takes tgtd too, so that the initiator has writes in doubt. */
static void kill_in_rounds(struct host *host, uint64_t round_count)
{
	struct checker *checker = serve_under_load(host);
	uint64_t random = test_seed();
	for (uint64_t round = 0; round < round_count; round++) {
		checker_await(checker, host);
		sleep_ms(random_next(&random) % 250);
		daemon_kill(host);
		checker_hold(checker);
		if (round % 3 == 1)
			tgtd_kill(host);
		daemon_start(host);
		if (round % 3 == 1)
			tgtd_start(host);
		checker_verify(checker, host);
	}
}

START_TEST(sigkill_under_load_loses_nothing)
{
	struct host *host = host_new("a");
	/* A small journal, so that kills also meet checkpoints and the ring's end. */
	host_set_disks(host, "{'path': '%s', 'size': '128M', 'journal': {'size': '8M'}}",
		       host->disk_path);
	uint64_t round_count = number_from_environment("ROUNDS", is_long_run() ? 200 : 12);
	kill_in_rounds(host, round_count);
	printf("%ju rounds of SIGKILL lost nothing\n", (uintmax_t)round_count);
	fflush(stdout);
}
END_TEST

static void kill_with_layout(const char *journal_path, const char *more)
{
	struct host *host = host_new("a");
	host_set_disks(host,
		       "{'path': '%s', 'size': '64M', 'journal': {'path': '%s', 'size': '8M'}%s}",
		       host->disk_path, journal_path, more);
	kill_in_rounds(host, 2);
}

static const char *io_mode(int index)
{
	return index == 0 ? ", 'io': 'direct'" : ", 'io': 'page'";
}

START_TEST(the_journal_may_be_in_a_directory)
{
	folder_make(test_path("ssd"));
	kill_with_layout(test_path("ssd"), io_mode(_i));
	ck_assert_str_ne(RUN_OK("find", test_path("ssd"), "-size", "8M").out, "");
}
END_TEST

START_TEST(the_journal_may_be_a_file)
{
	kill_with_layout(test_path("ring"), "");
	ck_assert_str_ne(RUN_OK("find", test_path("ring"), "-type", "f", "-size", "8M").out, "");
}
END_TEST

START_TEST(the_journal_and_the_data_may_be_on_devices)
{
	const char *journal = loop_device_new("ssd", 8 * MIB);
	const char *data = loop_device_new("platter", 64 * MIB);
	kill_with_layout(journal, textf(", 'device': '%s'%s", data, io_mode(_i)));
	ck_assert_str_eq(
		RUN_OK("find", test_path("a/disk"), "-name", "journal", "-o", "-name", "data").out,
		"");
}
END_TEST

START_TEST(a_node_may_have_several_disks)
{
	struct host *host = host_new("a");
	const char *rest = "'size': '64M', 'journal': {'size': '8M'}";
	folder_make(test_path("second"));
	host_set_disks(host, "{'path': '%s', %s}, {'path': '%s', %s}", host->disk_path, rest,
		       test_path("second"), rest);
	kill_in_rounds(host, 2);
}
END_TEST

/* With a low dirty limit, so that kills meet every step of destaging. */
static void add_busy_cache(const struct host *host, const char *path, const char *io)
{
	host_add_cache(host, path, "64M");
	config_replace(host, "cache", "dirty_limit", json_string("16M"));
	config_replace(host, "cache", "local_reads", json_string("cache"));
	config_replace(host, "cache", "io", json_string(io));
}

START_TEST(sigkill_under_write_back_loses_nothing)
{
	struct host *host = host_new("a");
	add_busy_cache(host, test_path("ssd"), _i == 0 ? "direct" : "page");
	kill_in_rounds(host, number_from_environment("ROUNDS", is_long_run() ? 100 : 4));
}
END_TEST

START_TEST(the_cache_may_be_on_a_device)
{
	struct host *host = host_new("a");
	add_busy_cache(host, test_path("ssd"), "direct");
	config_replace(host, "cache", "device", json_string(loop_device_new("flash", 64 * MIB)));
	kill_in_rounds(host, 2);
	ck_assert(!file_exists(test_path("ssd/data")));
}
END_TEST

static void cut_power(struct filesystem *filesystem, struct host *host, struct checker *checker)
{
	/* A daemon does not live to see its disk fail. What it has under way goes on until the cut.
	 */
	kill(host->daemon_pid, SIGSTOP);
	ck_assert_int_eq(waitpid(host->daemon_pid, NULL, WUNTRACED), host->daemon_pid);
	filesystem_cut_power(filesystem);
	daemon_kill(host);
	if (checker != NULL)
		checker_hold(checker);
	tgtd_kill(host);
	filesystem_recover(filesystem);
	daemon_start(host);
	tgtd_start(host);
}

/* The state and the disk lie on a filesystem that can lose what was not synced. */
static struct host *host_on(const struct filesystem *filesystem, const char *more)
{
	struct host *host = host_new("a");
	host->state_path = textf("%s/state", filesystem->path);
	host->disk_path = textf("%s/disk", filesystem->path);
	folder_make(host->disk_path);
	RUN_OK("sync", "-f", host->disk_path);
	host_set_disks(host, "{'path': '%s', 'size': '64M', 'journal': {'size': '8M'}%s}",
		       host->disk_path, more);
	return host;
}

/* With direct I/O, with page I/O, and with a write-back cache. */
START_TEST(a_power_cut_under_load_loses_nothing)
{
	struct filesystem *filesystem = filesystem_new("ext4", 384 * MIB);
	struct host *host = host_on(filesystem, io_mode(_i % 2));
	if (_i == 2)
		add_busy_cache(host, textf("%s/ssd", filesystem->path), "page");
	RUN_OK("sync", "-f", filesystem->path);
	struct checker *checker = serve_under_load(host);
	for (int round = 0; round < (is_long_run() ? 30 : 3); round++) {
		checker_await(checker, host);
		cut_power(filesystem, host, checker);
		checker_verify(checker, host);
	}
}
END_TEST

START_TEST(s4_a_resize_outlives_a_power_cut)
{
	struct filesystem *filesystem = filesystem_new("ext4", 384 * MIB);
	struct host *host = host_on(filesystem, "");
	daemon_start(host);
	SDADMIN_OK(host, "volume", "create", "v", "16M");
	host_export(host, 1, "v");
	struct initiator *initiator = initiator_login(host, 1);
	SDADMIN_OK(host, "volume", "resize", "v", "40M");
	WAIT_UNTIL(initiator_capacity(initiator) == 40 * MIB);
	const uint8_t *data = random_bytes(test_seed(), MIB);
	initiator_write(initiator, 39 * MIB, data, MIB);
	initiator_write(initiator, 16 * MIB - 512, data, 4096);

	cut_power(filesystem, host, NULL);
	initiator = initiator_login(host, 1);
	ck_assert_uint_eq(initiator_capacity(initiator), 40 * MIB);
	initiator_expect(initiator, 39 * MIB, data, MIB);
	initiator_expect(initiator, 16 * MIB - 512, data, 4096);
}
END_TEST

START_TEST(s1_replay_ends_at_the_last_acknowledged_state)
{
	struct host *host = host_serving("v", "64M");
	SDADMIN_OK(host, "volume", "create", "doomed", "64M");
	host_export(host, 2, "doomed");
	struct initiator *initiator = initiator_login(host, 1);
	const uint8_t *first = random_bytes(test_seed(), 8 * MIB);
	const uint8_t *second = random_bytes(test_seed() + 1, 4096);
	initiator_write(initiator_login(host, 2), 0, first, MIB + 4096);
	initiator_write(initiator, 0, first, 8 * MIB);
	initiator_write(initiator, 4096, second, 4096);
	initiator_unmap(initiator, 0, 4 * MIB);
	initiator_write(initiator, 8192, second, 4096);
	initiator_unmap(initiator, 4 * MIB + 4096, 4096);
	tgtd_kill(host);
	WAIT_UNTIL(SDADMIN(host, "volume", "delete", "doomed", "--yes").status == 0);
	SDADMIN_OK(host, "volume", "create", "doomed", "64M");

	daemon_kill(host);
	daemon_start(host);
	tgtd_start(host);
	initiator = initiator_login(host, 1);
	initiator_expect(initiator, 0, NULL, 8192);
	initiator_expect(initiator, 8192, second, 4096);
	initiator_expect(initiator, 12288, NULL, 4 * MIB - 12288);
	initiator_expect(initiator, 4 * MIB, first + 4 * MIB, 4096);
	initiator_expect(initiator, 4 * MIB + 4096, NULL, 4096);
	initiator_expect(initiator, 4 * MIB + 8192, first + 4 * MIB + 8192, 4 * MIB - 8192);
	initiator_expect(initiator_login(host, 2), 0, NULL, 4 * MIB);
}
END_TEST

START_TEST(a_clean_restart_under_load_loses_nothing)
{
	struct host *host = host_new("a");
	struct checker *checker = serve_under_load(host);
	checker_await(checker, host);
	daemon_stop(host);
	checker_hold(checker);
	daemon_start(host);
	checker_verify(checker, host);
}
END_TEST

const char *system_add_tests(void)
{
	ADD_TEST(a_clean_restart_under_load_loses_nothing);
	ADD_TEST(s1_replay_ends_at_the_last_acknowledged_state);
	ADD_ROOT_TEST(s4_a_resize_outlives_a_power_cut);
	ADD_TEST(sigkill_under_load_loses_nothing);
	system_add(a_power_cut_under_load_loses_nothing, 3, NEEDS_ROOT);
	ADD_LOOP_TEST(the_journal_may_be_in_a_directory, 2);
	ADD_TEST(the_journal_may_be_a_file);
	system_add(the_journal_and_the_data_may_be_on_devices, 2, NEEDS_ROOT);
	ADD_TEST(a_node_may_have_several_disks);
	ADD_LOOP_TEST(sigkill_under_write_back_loses_nothing, 2);
	ADD_ROOT_TEST(the_cache_may_be_on_a_device);
	return "durability";
}
