/* Placement is a format: the vectors here must never change. */
#include "base/checksum.h"
#include "cluster/placement.h"
#include "tests/unit/catalog_fixture.h"
#include "tests/unit/unit.h"

#include <math.h>

#define FAMILY_COUNT 100
#define GROUPS (FAMILY_COUNT * GROUP_COUNT)

static struct disk_set targets_at(const struct catalog_fixture *fixture, uint32_t copies,
				  uint32_t number)
{
	static struct catalog_family family;
	family.id = 1 + number / GROUP_COUNT;
	family.copies = copies;
	return placement_targets(&fixture->catalog, &family, number % GROUP_COUNT);
}

static double share_of(const struct catalog_fixture *fixture, uint32_t copies, uint32_t disk)
{
	uint32_t count = 0;
	for (uint32_t i = 0; i < GROUPS; i++) {
		struct disk_set targets = targets_at(fixture, copies, i);
		count += disk_set_has(&targets, disk);
	}
	return (double)count / GROUPS;
}

START_TEST(the_hash_is_pinned)
{
	ck_assert_uint_eq(placement_score(1, 0, fixture_uuid(1), GIB), 279633702420480);
	ck_assert_uint_eq(placement_score(1ULL << 40, 127, fixture_uuid(2), 256 * TIB), 397408576);
	ck_assert_uint_eq(placement_score(7, 64, fixture_uuid(3), 1), 12388764445835264);

	struct catalog_fixture *fixture = catalog_fixture_new(8);
	uint64_t digest = 0;
	for (uint32_t i = 0; i < GROUPS; i++) {
		struct disk_set targets = targets_at(fixture, 3, i);
		for (uint32_t place = 0; place < targets.count; place++)
			digest = hash_mix(digest + targets.disks[place]);
	}
	ck_assert_uint_eq(digest, 13822384296897946786ULL);
	catalog_fixture_free(fixture);
}
END_TEST

START_TEST(the_score_is_a_logarithm)
{
	for (uint64_t family = 1; family <= 1000; family++) {
		uint64_t hash = hash_mix(hash_mix(hash_mix(hash_mix(family))));
		double score = (double)placement_score(family, 0, (struct uuid){{0}}, MIB);
		ck_assert_double_eq_tol(ldexp(score, -57), -log2(ldexp((double)hash, -64)), 1e-6);
	}
}
END_TEST

START_TEST(shares_follow_capacity)
{
	struct catalog_fixture *fixture = catalog_fixture_new(0);
	fixture_add_member(fixture, "x", 1 * TIB);
	fixture_add_member(fixture, "x", 3 * TIB);
	fixture_add_member(fixture, "y", 4 * TIB);
	ck_assert_double_eq_tol(share_of(fixture, 1, 1), 0.125, 0.015);
	ck_assert_double_eq_tol(share_of(fixture, 1, 2), 0.375, 0.015);
	ck_assert_double_eq_tol(share_of(fixture, 2, 1), 0.25, 0.015);
	ck_assert_double_eq(share_of(fixture, 2, 3), 1);
	ck_assert_uint_eq(targets_at(fixture, 3, 0).count, 2); /* never two in a zone */
	catalog_fixture_free(fixture);
}
END_TEST

START_TEST(a_fourth_node_takes_a_quarter_and_nothing_else_moves)
{
	struct catalog_fixture *before = catalog_fixture_new(3);
	struct catalog_fixture *after = catalog_fixture_new(4);
	for (uint32_t i = 0; i < GROUPS; i++) {
		struct disk_set old = targets_at(before, 2, i);
		struct disk_set new = targets_at(after, 2, i);
		for (uint32_t place = 0; place < new.count; place++)
			ck_assert(new.disks[place] == 4 || disk_set_has(&old, new.disks[place]));
	}
	ck_assert_double_eq_tol(share_of(after, 3, 4) / 3, 0.25, 0.01);
	catalog_fixture_free(before);
	catalog_fixture_free(after);
}
END_TEST

START_TEST(a_member_keeps_its_place_until_it_is_away_or_draining)
{
	struct catalog_fixture *fixture = catalog_fixture_new(4);
	const struct catalog *catalog = &fixture->catalog;
	double share = share_of(fixture, 3, 1);
	uint64_t revision = catalog->placement_revision;
	ck_assert_int_eq(fixture_member_change(fixture, CATALOG_STOP_MEMBER, 0), STATUS_OK);
	ck_assert_uint_eq(catalog->placement_revision, revision);
	ck_assert_int_eq(fixture_member_change(fixture, CATALOG_MARK_AWAY, 1), STATUS_OK);
	ck_assert_uint_gt(catalog->placement_revision, revision);
	ck_assert_double_eq(share_of(fixture, 3, 1), 0);
	ck_assert_int_eq(fixture_member_change(fixture, CATALOG_MARK_BACK, 1), STATUS_OK);
	ck_assert_double_eq(share_of(fixture, 3, 1), share);
	ck_assert_int_eq(fixture_member_change(fixture, CATALOG_DRAIN_MEMBER, 1), STATUS_OK);
	ck_assert_double_eq(share_of(fixture, 3, 1), 0);
	catalog_fixture_free(fixture);
}
END_TEST

START_TEST(a_disk_keeps_what_is_current_wanted_or_unknown)
{
	struct catalog_fixture *fixture = catalog_fixture_new(2);
	const struct catalog *catalog = &fixture->catalog;
	const struct catalog_family *family = fixture_add_volume(fixture, "v", 1);
	uint64_t layer = family->id;
	uint32_t holder = family->current[0].disks[0];
	uint32_t other = 3 - holder;
	ck_assert(placement_wants(catalog, holder, layer, 0) &&
		  !placement_wants(catalog, other, layer, 0));
	ck_assert_int_eq(fixture_member_change(fixture, CATALOG_DRAIN_MEMBER, holder), STATUS_OK);
	ck_assert(placement_wants(catalog, holder, layer, 0) &&
		  placement_wants(catalog, other, layer, 0));

	struct catalog_change delete = {.kind = CATALOG_DELETE_VOLUME, .volume.id = layer};
	ck_assert_int_eq(fixture_plan(fixture, &delete), STATUS_OK);
	ck_assert(!placement_wants(catalog, holder, layer, 0));
	ck_assert(placement_wants(catalog, holder, layer + 1, 0));
	catalog_fixture_free(fixture);
}
END_TEST

const char *unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, the_hash_is_pinned);
	tcase_add_test(tests, the_score_is_a_logarithm);
	tcase_add_test(tests, shares_follow_capacity);
	tcase_add_test(tests, a_fourth_node_takes_a_quarter_and_nothing_else_moves);
	tcase_add_test(tests, a_member_keeps_its_place_until_it_is_away_or_draining);
	tcase_add_test(tests, a_disk_keeps_what_is_current_wanted_or_unknown);
	return "placement";
}
