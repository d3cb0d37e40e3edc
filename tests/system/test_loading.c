/* The ways in which tgtd comes by the plugin and its LUNs, and those that are refused. */
#include "tests/system/initiator.h"

#include <string.h>

static const char *control_setting(const struct host *host)
{
	return textf("TGT_IPC_SOCKET=%s/tgtd.sock", host->folder);
}

/* Starts a tgtd that has no target. `words` end with the program. */
static void start_tgtd(struct host *host, const char *const *words)
{
	words = words_join(words, WORDS("--iscsi", textf("portal=%s", host->portal)));
	host->tgtd_pid = process_start(words, WORDS(control_setting(host)), host->tgtd_log_path);
	WAIT_UNTIL(TGTADM(host, "--op", "show", "--mode", "system").status == 0);
}

static struct host *host_with_volume(const char *name)
{
	struct host *host = host_new("a");
	daemon_start(host);
	SDADMIN_OK(host, "volume", "create", name, "16M");
	return host;
}

static void expect_working_lun(const struct host *host)
{
	struct initiator *initiator = initiator_login(host, 1);
	const uint8_t *data = random_bytes(test_seed(), 4096);
	initiator_write(initiator, 0, data, 4096);
	initiator_expect(initiator, 0, data, 4096);
}

/* Installed, and then also preloaded. The directory exists only in tgtd's mount namespace. */
START_TEST(tgtd_loads_it_from_the_backing_store_directory)
{
	struct host *host = host_with_volume("v");
	RUN_OK("install", "-D", build_path("bs_sd.so"),
	       test_path("lib/tgt/backing-store/bs_sd.so"));
	const char *script =
		"mount -t overlay -o \"lowerdir=$0:/usr/lib\" none /usr/lib && exec \"$@\"";
	start_tgtd(host,
		   words_join(WORDS("unshare", "--mount", "sh", "-c", script, test_path("lib")),
			      _i == 0 ? WORDS("tgtd", "--foreground")
				      : WORDS("scripts/tgtd-with-plugin", build_path("bs_sd.so"))));
	const char *listed = strstr(TGTADM(host, "--op", "show", "--mode", "system").out, " sd (");
	ck_assert(listed != NULL && strstr(listed + 1, " sd (") == NULL);
	TGTADM_OK(host, "--op", "new", "--mode", "target", "--tid", "1", "-T", TARGET_NAME);
	host_export(host, 1, "v");
	TGTADM_OK(host, "--op", "bind", "--mode", "target", "--tid", "1", "-I", "ALL");
	expect_working_lun(host);
}
END_TEST

START_TEST(the_example_targets_conf_works)
{
	struct host *host = host_with_volume("vol1");
	SDADMIN_OK(host, "volume", "create", "vol2", "32M");
	start_tgtd(host, WORDS("scripts/tgtd-with-plugin", build_path("bs_sd.so")));
	const char *edit = textf("s|/run/sdstore/sdstored.sock|%s|", host->socket_path);
	file_write_text(test_path("targets.conf"), RUN_OK("sed", edit, "etc/targets.conf").out);
	RUN_OK("env", control_setting(host), "tgt-admin", "--execute", "--conf",
	       test_path("targets.conf"));

	expect_working_lun(host);
	struct initiator *second = initiator_login(host, 2);
	ck_assert_uint_eq(initiator_capacity(second), 32 * MIB);
	ck_assert_uint_eq(initiator_try_write(second, 0, random_bytes(1, 512), 512), 0x072700);
}
END_TEST

START_TEST(a_wrong_lun_is_refused_with_its_reason)
{
	struct host *host = host_serving("v", "16M");
	const char *socket = textf("socket=%s", host->socket_path);
	const struct {
		const char *const *words;
		const char *reason;
	} cases[] = {
		{WORDS("-b", "absent", "--bsopts", socket), "there is no volume absent"},
		{WORDS("-b", "../v\n", "--bsopts", socket), "../v\\x0a"},
		{WORDS("-b", "v", "--bsopts", "sock=/x"), "unknown option \"sock=/x\""},
		{WORDS("-b", "v", "--bsopts", textf("socket=/%0200d", 0)), "1 to 107 bytes"},
		{WORDS("-b", "v", "--bsopts", socket, "--blocksize", "4096"),
		 "blocks of 512 bytes"},
		{WORDS("-b", "v", "--bsopts", socket, "--device-type", "osd"), "must be disk"},
	};
	for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
		const char *const *words = WORDS("--op", "new", "--mode", "logicalunit", "--tid",
						 "1", "--lun", "2", "--bstype", "sd");
		ck_assert_int_ne(tgtadm_words(host, words_join(words, cases[i].words)).status, 0);
		ASSERT_CONTAINS(file_read(host->tgtd_log_path, NULL), cases[i].reason);
	}
	host_export(host, 2, "v");
	expect_working_lun(host);
}
END_TEST

/* Builds the loading part of the plugin for a tgt that has one more field somewhere. */
START_TEST(a_tgtd_of_another_layout_is_left_alone)
{
	static const char *const fields[] = {
		"backingstore_siblings", "dev", "in_sdb", "attrs", "conn_list", "scmd"};
	const char *edit = textf("s/^\\t.*[ *]%s;/void *added; &/", fields[_i]);
	folder_make(test_path("tgt-backend"));
	file_write_text(test_path("tgt-backend/tgt.h"),
			RUN_OK("sed", edit, "tgt-backend/tgt.h").out);
	RUN_OK("cc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-I", test_path(""), "-Istore", "-I.",
	       "-o", test_path("other.so"), "tgt-backend/module.c", "tgt-backend/probe.c",
	       "store/base/status.c");

	struct host *host = host_new("a");
	start_tgtd(host, WORDS("scripts/tgtd-with-plugin", test_path("other.so")));
	ASSERT_CONTAINS(file_read(host->tgtd_log_path, NULL),
			"bs_sd: not loaded: this tgtd does not lay out its");
	ck_assert_ptr_null(strstr(TGTADM(host, "--op", "show", "--mode", "system").out, " sd ("));
}
END_TEST

START_TEST(other_programs_do_not_notice_the_preload)
{
	struct outcome outcome =
		RUN_OK("env", textf("LD_PRELOAD=%s", build_path("bs_sd.so")), "true");
	ck_assert_str_eq(outcome.err, "");
	const char *needs = RUN_OK("ldd", build_path("bs_sd.so")).out;
	ck_assert(strstr(needs, "uring") == NULL && strstr(needs, "lmdb") == NULL);
}
END_TEST

const char *system_add_tests(void)
{
	system_add(tgtd_loads_it_from_the_backing_store_directory, 2, NEEDS_ROOT | NEEDS_OPTIMISED);
	ADD_TEST(the_example_targets_conf_works);
	ADD_TEST(a_wrong_lun_is_refused_with_its_reason);
	system_add(a_tgtd_of_another_layout_is_left_alone, 6, NEEDS_OPTIMISED);
	system_add(other_programs_do_not_notice_the_preload, 1, NEEDS_OPTIMISED);
	return "loading";
}
