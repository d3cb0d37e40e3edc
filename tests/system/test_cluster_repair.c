/* Copies that fall behind, rot or vanish are made good again. */
#include "tests/system/rig.h"
#include "tests/system/storage.h"

#include <stdlib.h>
#include <string.h>

static uint8_t *write_everywhere(const struct rig *rig, size_t size_bytes)
{
	uint8_t *data = random_bytes(test_seed(), size_bytes);
	initiator_write(initiator_login(rig->a, 1), 0, data, size_bytes);
	await_health(rig->a);
	return data;
}

/* An owner reads its own copy. */
static void expect_in_copy(const struct host *host, const uint8_t *data, size_t size_bytes)
{
	await_health(host);
	await_owner(host);
	initiator_expect(initiator_login(host, 1), 0, data, size_bytes);
}

START_TEST(s8_a_returning_node_is_sent_only_what_changed)
{
	struct rig *rig = rig_serving(3, "64M");
	uint8_t *data = write_everywhere(rig, 64 * MIB);
	RIG(rig, "kill", "c", "sdstored");
	uint64_t changed_bytes = change_one_percent(rig->a, data, 64 * MIB);
	uint64_t before_bytes = bytes_moved(rig->a);
	RIG(rig, "start", "c");
	await_health(rig->c);
	uint64_t moved_bytes = bytes_moved(rig->a) - before_bytes;
	ck_assert_uint_gt(moved_bytes, 0);
	ck_assert_uint_le(moved_bytes, changed_bytes + changed_bytes / 2);
	expect_in_copy(rig->c, data, 64 * MIB);
}
END_TEST

START_TEST(s15_a_damaged_block_is_served_from_another_copy_and_repaired)
{
	struct rig *rig = rig_serving(3, "16M");
	const uint8_t *data = write_everywhere(rig, 8 * MIB);
	const char *data_path = textf("%s/data", rig->a->disk_path);
	RIG(rig, "stop", "a", "sdstored");
	int64_t offset = file_find(data_path, data + MIB, 4096);
	ck_assert_int_ge(offset, 0);
	file_damage(data_path, (uint64_t)offset + 7);
	RIG(rig, "start", "a");

	expect_in_copy(rig->a, data, 8 * MIB);
	WAIT_UNTIL(strstr(problems_of(rig->b), "repaired") != NULL);
	WAIT_UNTIL(file_find(data_path, data + MIB, 4096) >= 0);
}
END_TEST

static void replace_disk(const struct rig *rig, const struct host *host)
{
	RIG(rig, "kill", host->name, "sdstored");
	RIG(rig, "wipe", host->name, "disk");
	RIG(rig, "start", host->name);
	WAIT_UNTIL(strstr(problems_of(rig->b), host->disk_path) != NULL);
	ck_assert_str_eq(RUN_OK("ls", "-A", host->disk_path).out, "");
}

START_TEST(s15_a_copy_with_damaged_metadata_is_reported_and_rebuilt)
{
	struct rig *rig = rig_serving(3, "16M");
	const uint8_t *data = write_everywhere(rig, 8 * MIB);
	const char *metadata_path = textf("%s/metadata", rig->a->disk_path);
	RIG(rig, "stop", "a", "sdstored");
	size_t size_bytes = 0;
	file_read(metadata_path, &size_bytes);
	file_patch(metadata_path, 8192, random_bytes(1, size_bytes), size_bytes - 8192);
	RIG(rig, "start", "a");

	initiator_expect(initiator_login(rig->a, 1), 0, data, 8 * MIB);
	WAIT_UNTIL(strstr(problems_of(rig->b), rig->a->disk_path) != NULL);
	replace_disk(rig, rig->a);
	SDADMIN_PATIENTLY(rig->b, "node", "add", "a");
	expect_in_copy(rig->a, data, 8 * MIB);
}
END_TEST

START_TEST(an_image_written_through_a_outlives_its_disks)
{
	const char *image = image_of_tree("/usr/include/linux");
	struct rig *rig = rig_serving(3, "128M");
	RUN_OK("qemu-img", "convert", "-n", "-f", "raw", "-O", "raw", image, host_url(rig->a, 1));
	replace_disk(rig, rig->a);
	initiator_read(initiator_login(rig->c, 1), 0, 4096);
	image_expect(image, host_url(rig->c, 1));
}
END_TEST

START_TEST(a_node_that_lost_everything_returns_as_a_new_member)
{
	struct rig *rig = rig_serving(3, "16M");
	const uint8_t *data = write_everywhere(rig, 16 * MIB);
	RIG(rig, "kill", "a", "sdstored");
	RIG(rig, "wipe", "a");
	RIG(rig, "start", "a");
	initiator_expect(initiator_login(rig->c, 1), 0, data, 16 * MIB);
	SDADMIN_PATIENTLY(rig->b, "node", "remove", "a", "--yes");
	SDADMIN_PATIENTLY(rig->b, "node", "add", "a");
	expect_in_copy(rig->a, data, 16 * MIB);
}
END_TEST

static bool a_node_is_four_fifths_full(const struct host *host)
{
	const json_t *nodes = json_object_get(status_of(host), "nodes");
	for (size_t i = 0; i < json_array_size(nodes); i++) {
		const json_t *node = json_array_get(nodes, i);
		if (member_number(node, "used") * 10 >= member_number(node, "capacity") * 8)
			return true;
	}
	return false;
}

/* Two copies on three nodes: the two that are left would need half as much again. */
START_TEST(s9_a_rebuild_stops_short_of_full)
{
	setenv("CLUSTER_EXTRA", "\"rebuild_after\": \"2s\"", 1);
	struct rig *rig = rig_new(3);
	rig_up(rig, 3);
	SDADMIN_PATIENTLY(rig->a, "volume", "create", RIG_VOLUME, "1G", "--copies", "2");
	RIG(rig, "export", RIG_VOLUME, "1");
	struct initiator *initiator = initiator_login(rig->a, 1);
	uint8_t *data = random_bytes(test_seed(), 8 * MIB);
	uint64_t end = 0;
	for (; !a_node_is_four_fifths_full(rig->a); end += 8 * MIB)
		initiator_write(initiator, end, data, 8 * MIB);

	RIG(rig, "kill", "c");
	WAIT_UNTIL(bytes_moved(rig->a) > 0 && strstr(problems_of(rig->a), "stopped short") != NULL);
	ck_assert(health_is(rig->a, "degraded"));
	initiator = initiator_login(rig->b, 1);
	for (uint64_t offset = 0; offset < end; offset += 8 * MIB) {
		initiator_expect(initiator, offset, data, 8 * MIB);
		initiator_write(initiator, offset, data + 4096, 4096);
	}
	initiator_write(initiator, end, data, MIB);
}
END_TEST

const char *system_add_tests(void)
{
	ADD_ROOT_TEST(s8_a_returning_node_is_sent_only_what_changed);
	ADD_ROOT_TEST(s15_a_damaged_block_is_served_from_another_copy_and_repaired);
	ADD_ROOT_TEST(s15_a_copy_with_damaged_metadata_is_reported_and_rebuilt);
	ADD_ROOT_TEST(an_image_written_through_a_outlives_its_disks);
	ADD_ROOT_TEST(a_node_that_lost_everything_returns_as_a_new_member);
	system_add(s9_a_rebuild_stops_short_of_full, 1, NEEDS_ROOT | NEEDS_LONG_RUN);
	return "cluster repair";
}
