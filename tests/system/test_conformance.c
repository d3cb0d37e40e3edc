/* libiscsi's suite, iscsi-test-cu, for the commands that a LUN supports. The tool exits with 0
 * after failures and counts a skip as a pass, so its output is read test by test. */
#include "tests/system/host.h"

#include <stdio.h>
#include <string.h>

#define TEST_HEADING "  Test: "

static const char *const suites[] = {
	"SCSI.GetLBAStatus",
	"SCSI.Inquiry",
	"SCSI.Mandatory",
	"SCSI.ModeSense6",
	"SCSI.Prefetch10",
	"SCSI.Prefetch16",
	"SCSI.Read6",
	"SCSI.Read10",
	"SCSI.Read12",
	"SCSI.Read16",
	"SCSI.ReadCapacity10",
	"SCSI.ReadCapacity16",
	"SCSI.ReportSupportedOpcodes",
	"SCSI.TestUnitReady",
	"SCSI.Unmap",
	"SCSI.Verify10",
	"SCSI.Verify12",
	"SCSI.Verify16",
	"SCSI.Write10",
	"SCSI.Write12",
	"SCSI.Write16",
	"SCSI.WriteSame10",
	"SCSI.WriteSame16",
	"SCSI.WriteVerify10",
	"SCSI.WriteVerify12",
	"SCSI.WriteVerify16",
	"iSCSI.iSCSIResiduals",
};

struct tally {
	const char *subject;
	unsigned passed_count;
	unsigned failed_count;
	unsigned skipped_count;
};

static const char *rest_of_line(const char *text)
{
	return textf("%.*s", (int)strcspn(text, "\n"), text);
}

/* With several logical blocks to a physical one, this test asks about block i + 1 and wants the
 * answer to start at the next physical block. SBC-3 wants it to start at the block that was asked
 * about, and qemu fails otherwise (see qemu_maps_what_is_written). Only that one complaint is let
 * off, and the test must pass with 4096-byte blocks. */
static bool is_fault_of_the_suite(const char *name, const char *output, const struct tally *tally)
{
	return strcmp(name, "SCSI.GetLBAStatus.UnmapSingle") == 0 &&
	       strcmp(tally->subject, "512") == 0 && strstr(output, "    2. ") == NULL &&
	       strstr(output, "test_get_lba_status_unmap_single.c:135 ") != NULL;
}

static void judge(struct tally *tally, const char *suite, const char *output)
{
	const char *name = textf("%s.%.*s", suite, (int)strcspn(output, " "), output);
	const char *skip = strstr(output, "[SKIPPED] ");
	bool has_failed = strstr(output, "FAILED") != NULL || strstr(output, "passed") == NULL;
	if (has_failed && !is_fault_of_the_suite(name, output, tally)) {
		printf("%s, %s: %.1500s\n", name, tally->subject, output);
		tally->failed_count++;
	} else if (has_failed || skip != NULL) {
		printf("SKIP %s, %s: %s\n", name, tally->subject,
		       has_failed ? "fails, because it contradicts SBC-3 (docs/iscsi.md)"
				  : rest_of_line(skip + strlen("[SKIPPED] ")));
		tally->skipped_count++;
	} else {
		tally->passed_count++;
	}
}

static void run_suite(struct tally *tally, const struct host *host, const char *suite)
{
	const char *output =
		RUN("iscsi-test-cu", "--dataloss", "--verbose", "--test", suite, host_url(host, 1))
			.out;
	const char *end = strstr(output, "Run Summary:");
	const char *test = strstr(output, TEST_HEADING);
	ck_assert_msg(end != NULL && test != NULL, "%s broke off: %.1500s", suite, output);
	while (test != NULL) {
		test += strlen(TEST_HEADING);
		const char *next = strstr(test, TEST_HEADING);
		judge(tally, suite, textf("%.*s", (int)((next != NULL ? next : end) - test), test));
		test = next;
	}
}

static void conclude(const struct tally *tally)
{
	printf("iscsi-test-cu, %s: passes %u, failures %u, skips %u\n", tally->subject,
	       tally->passed_count, tally->failed_count, tally->skipped_count);
	fflush(stdout);
	ck_assert_uint_eq(tally->failed_count, 0);
	ck_assert_uint_gt(tally->passed_count, tally->skipped_count);
}

static void run_all_suites(const char *block_size)
{
	struct tally tally = {.subject = block_size};
	struct host *host = host_new("a");
	daemon_start(host);
	SDADMIN_OK(host, "volume", "create", "v", "256M", "--block-size", tally.subject);
	host_export(host, 1, "v");
	for (size_t i = 0; i < ARRAY_COUNT(suites); i++)
		run_suite(&tally, host, suites[i]);
	conclude(&tally);
}

START_TEST(the_suites_pass_with_512_byte_blocks)
{
	run_all_suites("512");
}
END_TEST

START_TEST(the_suites_pass_with_4096_byte_blocks)
{
	run_all_suites("4096");
}
END_TEST

const char *system_add_tests(void)
{
	ADD_TEST(the_suites_pass_with_512_byte_blocks);
	system_add(the_suites_pass_with_4096_byte_blocks, 1, NEEDS_OPTIMISED);
	return "conformance";
}
