/* Volumes on one node, at the edges: odd sizes, a full disk, the largest size, bounded memory. */
#include "tests/system/initiator.h"

#include <string.h>

static uint64_t node_number(const struct host *host, const char *key)
{
	return member_number(outcome_json(SDADMIN(host, "--json", "status")), key);
}

/* Returns how much fitted. */
static uint64_t write_until_full(struct initiator *initiator, const uint8_t *data,
				 size_t data_bytes)
{
	uint64_t offset = 0;
	for (size_t step_bytes = MIB; step_bytes >= 4096; step_bytes /= 16) {
		unsigned answer = ANSWER_GOOD;
		for (;; offset += step_bytes) {
			ck_assert_uint_lt(offset + step_bytes, data_bytes);
			answer = initiator_try_write(initiator, offset, data + offset, step_bytes);
			if (answer != ANSWER_GOOD)
				break;
		}
		ck_assert_uint_eq(answer, ANSWER_FULL);
	}
	return offset;
}

START_TEST(s3_a_full_disk_refuses_only_what_needs_space)
{
	struct host *host = host_new("a");
	host_set_disks(host, "{'path': '%s', 'size': '64M', 'journal': {'size': '8M'}}",
		       host->disk_path);
	daemon_start(host);
	SDADMIN_OK(host, "volume", "create", "hog", "1G");
	SDADMIN_OK(host, "volume", "create", "bystander", "1G");
	host_export(host, 1, "hog");
	host_export(host, 2, "bystander");
	struct initiator *hog = initiator_login(host, 1);
	struct initiator *bystander = initiator_login(host, 2);
	const uint8_t *data = random_bytes(test_seed(), 66 * MIB);
	initiator_write(bystander, 0, data + 512, MIB);

	uint64_t held_bytes = write_until_full(hog, data, 66 * MIB);
	ck_assert_uint_ge(held_bytes, 32 * MIB);
	initiator_expect(hog, 0, data, held_bytes);
	initiator_expect(bystander, 0, data + 512, MIB);
	ck_assert_uint_eq(initiator_try_write(bystander, 512 * MIB, data, MIB), ANSWER_FULL);
	initiator_expect(bystander, 512 * MIB, NULL, MIB);
	initiator_write(bystander, 0, data, MIB);
	initiator_expect(bystander, 0, data, MIB);

	initiator_unmap(hog, 0, 16 * MIB);
	for (uint64_t offset = 0; offset < 8 * MIB; offset += MIB)
		WAIT_UNTIL(initiator_try_write(bystander, 512 * MIB + offset, data + offset, MIB) ==
			   ANSWER_GOOD);
	initiator_expect(bystander, 512 * MIB, data, 8 * MIB);
	initiator_expect(hog, 16 * MIB, data + 16 * MIB, held_bytes - 16 * MIB);
}
END_TEST

START_TEST(deleting_a_volume_gives_its_space_back)
{
	struct host *host = host_serving("v", "64M");
	initiator_write(initiator_login(host, 1), 0, random_bytes(1, 24 * MIB), 24 * MIB);
	ck_assert_uint_eq(member_number(SDADMIN_JSON(host, "volume", "info", "v"), "used"),
			  24 * MIB);
	tgtd_kill(host);
	WAIT_UNTIL(SDADMIN(host, "volume", "delete", "v", "--yes").status == 0);
	WAIT_UNTIL(node_number(host, "used") == 0);
}
END_TEST

START_TEST(s5_odd_sizes_across_an_object_boundary)
{
	static const size_t sector_counts[] = {1, 7, 34, 8193};
	struct host *host = host_serving("v", "16M");
	struct initiator *initiator = initiator_login(host, 1);
	uint8_t *model = random_bytes(test_seed(), 16 * MIB);
	memset(model + 8 * MIB, 0, 8 * MIB);
	initiator_write(initiator, 0, model, 8 * MIB);
	/* The first boundary lies in written data, the second in a hole. */
	for (size_t boundary = 4 * MIB; boundary <= 12 * MIB; boundary += 8 * MIB) {
		for (size_t i = 0; i < ARRAY_COUNT(sector_counts); i++) {
			size_t size_bytes = sector_counts[i] * 512;
			size_t offset = boundary - (sector_counts[i] / 2 | 1) * 512;
			const uint8_t *data = random_bytes(test_seed() + offset, size_bytes);
			uint8_t *found = allocate(size_bytes);
			ck_assert_uint_eq(initiator_try_write(initiator, offset, data, size_bytes),
					  0);
			ck_assert_uint_eq(initiator_try_read(initiator, offset, found, size_bytes),
					  0);
			ck_assert_int_eq(memcmp(found, data, size_bytes), 0);
			memcpy(model + offset, data, size_bytes);
			initiator_expect(initiator, 0, model, 16 * MIB);
		}
	}
}
END_TEST

static bool pages_are_equal(const struct host *first, const struct host *second, int page)
{
	struct scsi_data a = initiator_vpd(initiator_login(first, 1), page);
	struct scsi_data b = initiator_vpd(initiator_login(second, 1), page);
	return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

START_TEST(s6_two_installations_have_different_identifiers)
{
	struct host *hosts[] = {host_new("a"), host_new("b")};
	const char *wwns[2];
	for (size_t i = 0; i < 2; i++) {
		hosts[i]->name = "a";
		host_set_disks(hosts[i], "{'path': '%s', 'size': '64M', 'journal': {'size': '8M'}}",
			       hosts[i]->disk_path);
		daemon_start(hosts[i]);
		SDADMIN_OK(hosts[i], "volume", "create", "v", "16M");
		host_export(hosts[i], 1, "v");
		wwns[i] = member_text(SDADMIN_JSON(hosts[i], "volume", "info", "v"), "wwn");
	}
	ck_assert_str_ne(wwns[0], wwns[1]);
	ck_assert(!pages_are_equal(hosts[0], hosts[1], 0x80));
	ck_assert(!pages_are_equal(hosts[0], hosts[1], 0x83));
	ck_assert(pages_are_equal(hosts[0], hosts[0], 0x83));
}
END_TEST

START_TEST(a_64_tib_volume_costs_only_what_is_written)
{
	static const uint64_t offsets[] = {0, 2 * TIB - 4096, 32 * TIB + 4096, 64 * TIB - 8192};
	struct host *host = host_serving("v", "64T");
	ck_assert_uint_eq(node_number(host, "used"), 0);
	struct initiator *initiator = initiator_login(host, 1);
	ck_assert_uint_eq(initiator_capacity(initiator), 64 * TIB);
	for (size_t i = 0; i < ARRAY_COUNT(offsets); i++)
		initiator_write(initiator, offsets[i], random_bytes(i, 8192), 8192);

	daemon_kill(host);
	daemon_start(host);
	initiator = initiator_login(host, 1);
	for (size_t i = 0; i < ARRAY_COUNT(offsets); i++)
		initiator_expect(initiator, offsets[i], random_bytes(i, 8192), 8192);
	initiator_expect(initiator, 16 * TIB, NULL, MIB);
	ck_assert_uint_eq(member_number(SDADMIN_JSON(host, "volume", "info", "v"), "used"),
			  ARRAY_COUNT(offsets) * 8192);
}
END_TEST

static void load(const struct host *host, int lun, const char *pattern, uint64_t size_bytes,
		 const char *depth)
{
	RUN_OK(build_path("sdload"), "--pattern", pattern, "--size",
	       textf("%ju", (uintmax_t)size_bytes), "--depth", depth, "--seconds", "2",
	       host_url(host, lun));
}

START_TEST(memory_stays_under_256_mib_with_default_settings)
{
	struct host *host = host_new("a");
	host_set_disks(host, "{'path': '%s', 'size': '4G'}", host->disk_path);
	daemon_start(host);
	SDADMIN_OK(host, "volume", "create", "dense", "512M");
	SDADMIN_OK(host, "volume", "create", "sparse", "64T");
	host_export(host, 1, "dense");
	host_export(host, 2, "sparse");
	load(host, 1, "fill", 4 * MIB, "64");
	load(host, 1, "randwrite", 4 * KIB, "128");
	load(host, 1, "randwrite", 60 * KIB, "128");
	load(host, 1, "read", 4 * MIB, "64");
	load(host, 2, "randwrite", 4 * KIB, "128");
	ck_assert_uint_lt(process_peak_bytes(host->daemon_pid), 256 * MIB);
}
END_TEST

const char *system_add_tests(void)
{
	ADD_TEST(s3_a_full_disk_refuses_only_what_needs_space);
	ADD_TEST(deleting_a_volume_gives_its_space_back);
	ADD_TEST(s5_odd_sizes_across_an_object_boundary);
	ADD_TEST(s6_two_installations_have_different_identifiers);
	ADD_TEST(a_64_tib_volume_costs_only_what_is_written);
	system_add(memory_stays_under_256_mib_with_default_settings, 1, NEEDS_OPTIMISED);
	return "volumes";
}
