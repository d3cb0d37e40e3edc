/* How safe a family is, for each way in which its copies can be out of reach. */
#include "node/health.h"
#include "tests/unit/unit.h"

/* Disk n is on member n, and disk 4 is a second one on member 1. Masks count from 1 too. */
static const struct {
	unsigned current, up, missing, min_copies;
	uint32_t fewest;
	bool is_blocked;
	uint32_t awaited;
} rows[] = {
	{0x7, 0x7, 0x0, 2, 3, false, 0}, /* whole */
	{0x7, 0x3, 0x0, 2, 2, false, 0}, /* a node is down */
	{0x7, 0x7, 0x2, 2, 2, false, 0}, /* a disk is missing */
	{0x7, 0x3, 0x2, 2, 1, true, 3},  /* both */
	{0x7, 0x1, 0x0, 1, 1, false, 0}, /* min_copies allows it */
	{0x3, 0x5, 0x0, 2, 1, true, 2},  /* a stale copy does not count */
	{0x1, 0x6, 0x0, 1, 0, true, 1},  /* only stale ones are left */
	{0x1, 0x7, 0x0, 2, 1, false, 0}, /* below min_copies, with nobody to wait for */
	{0xb, 0x5, 0x0, 2, 1, true, 2},  /* two disks of one node are one copy */
};

START_TEST(a_row_holds)
{
	struct catalog_member members[3] = {{.id = 1}, {.id = 2}, {.id = 3}};
	struct catalog_disk disks[4];
	struct catalog_family family = {.copies = 3, .min_copies = rows[_i].min_copies};
	struct member_set up = {0};
	for (uint32_t i = 0; i < ARRAY_COUNT(disks); i++) {
		disks[i] = (struct catalog_disk){.id = i + 1,
						 .member = i % 3 + 1,
						 .state = rows[_i].missing >> i & 1 ? DISK_MISSING
										    : DISK_WORKING};
		if (rows[_i].up >> i & 1)
			up.members[up.count++] = i + 1;
		for (uint32_t group = 0; group < GROUP_COUNT && rows[_i].current >> i & 1; group++)
			family.current[group].disks[family.current[group].count++] = i + 1;
	}
	struct catalog catalog = {
		.members = (struct catalog_member *[]){&members[0], &members[1], &members[2]},
		.member_count = ARRAY_COUNT(members),
		.disks = (struct catalog_disk *[]){&disks[0], &disks[1], &disks[2], &disks[3]},
		.disk_count = ARRAY_COUNT(disks),
	};

	struct family_health health = health_of_family(&catalog, &family, &up);
	ck_assert_uint_eq(health.fewest_copies, rows[_i].fewest);
	ck_assert_uint_eq(health.short_groups, rows[_i].fewest < 3 ? GROUP_COUNT : 0);
	ck_assert_uint_eq(health.blocked_groups, rows[_i].is_blocked ? GROUP_COUNT : 0);
	ck_assert_uint_eq(health.dark_groups, rows[_i].fewest == 0 ? GROUP_COUNT : 0);
	ck_assert_uint_eq(health.awaited_disk, rows[_i].awaited);
}
END_TEST

const char *unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_row_holds, 0, ARRAY_COUNT(rows));
	return "health";
}
