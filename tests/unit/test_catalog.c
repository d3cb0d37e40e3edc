/* Each kind of change to the catalog: what it does, and what it refuses. */
#include "cluster/plan.h"
#include "tests/unit/catalog_fixture.h"
#include "tests/unit/unit.h"

#include <stdio.h>

#define ASSERT_REFUSED(fixture, call, status, words)                                               \
	do {                                                                                       \
		ck_assert_int_eq(call, status);                                                    \
		ck_assert_msg(strstr((fixture)->error.message, words) != NULL, "%s",               \
			      (fixture)->error.message);                                           \
	} while (0)

static enum status change_volume(struct catalog_fixture *fixture, enum catalog_change_kind kind,
				 struct volume_change volume)
{
	return fixture_plan(fixture, &(struct catalog_change){.kind = kind, .volume = volume});
}

START_TEST(a_volume_takes_defaults_that_fit_the_zones)
{
	static const uint32_t copies[] = {1, 2, 3, 3};
	static const uint32_t min_copies[] = {1, 1, 2, 2};
	struct catalog_fixture *fixture = catalog_fixture_new(_i + 1);
	const struct catalog_family *family = fixture_add_volume(fixture, "v", 0);
	const struct catalog_volume *volume = catalog_volume_named(&fixture->catalog, "v");
	ck_assert_uint_eq(family->copies, copies[_i]);
	ck_assert_uint_eq(family->min_copies, min_copies[_i]);
	ck_assert_uint_eq(family->current[GROUP_COUNT - 1].count, copies[_i]);
	ck_assert_uint_eq(volume->block_bytes, 512);
	ck_assert_int_eq(volume->cache, CACHE_WRITETHROUGH);
	ck_assert_uint_eq(catalog_layer(&fixture->catalog, volume->layer)->family, family->id);
	catalog_fixture_free(fixture);
}
END_TEST

static const struct {
	struct volume_change volume;
	enum status status;
	const char *words;
} BAD_VOLUMES[] = {
	{{.name = "v", .size_bytes = GIB}, STATUS_EXISTS, "v exists"},
	{{.name = "-w", .size_bytes = GIB}, STATUS_INVALID, "-w"},
	{{.name = "w"}, STATUS_INVALID, "0 bytes"},
	{{.name = "w", .size_bytes = 64 * TIB + 512}, STATUS_INVALID, "64"},
	{{.name = "w", .size_bytes = 1000}, STATUS_INVALID, "1024"},
	{{.name = "w", .size_bytes = 512, .block_bytes = 4096}, STATUS_INVALID, "4096"},
	{{.name = "w", .size_bytes = GIB, .block_bytes = 1024}, STATUS_INVALID, "512 or 4096"},
	{{.name = "w", .size_bytes = GIB, .copies = 6}, STATUS_INVALID, "1 to 5"},
	{{.name = "w", .size_bytes = GIB, .copies = 4}, STATUS_INVALID, "3 zones"},
	{{.name = "w", .size_bytes = GIB, .min_copies = 4}, STATUS_INVALID, "min_copies 4"},
	{{.name = "w", .size_bytes = GIB, .cache = 9}, STATUS_INVALID, "cache mode"},
	{{.name = "w", .size_bytes = GIB, .owner = 9}, STATUS_MISSING, "not a member"},
};

START_TEST(a_bad_volume_is_refused)
{
	struct catalog_fixture *fixture = catalog_fixture_new(3);
	fixture_add_volume(fixture, "v", 0);
	struct volume_change volume = BAD_VOLUMES[_i].volume;
	volume.uuid = fixture_uuid(5);
	ASSERT_REFUSED(fixture, change_volume(fixture, CATALOG_CREATE_VOLUME, volume),
		       BAD_VOLUMES[_i].status, BAD_VOLUMES[_i].words);
	catalog_fixture_free(fixture);
}
END_TEST

START_TEST(a_volume_grows_and_its_ids_are_not_reused)
{
	struct catalog_fixture *fixture = catalog_fixture_new(1);
	struct volume_change change = {.id = fixture_add_volume(fixture, "v", 0)->id,
				       .size_bytes = TIB};
	ck_assert_int_eq(change_volume(fixture, CATALOG_RESIZE_VOLUME, change), STATUS_OK);
	ck_assert_uint_eq(catalog_volume_named(&fixture->catalog, "v")->size_bytes, TIB);
	change.size_bytes = GIB;
	ASSERT_REFUSED(fixture, change_volume(fixture, CATALOG_RESIZE_VOLUME, change),
		       STATUS_INVALID, "cannot shrink");

	ck_assert_int_eq(change_volume(fixture, CATALOG_DELETE_VOLUME, change), STATUS_OK);
	ck_assert_ptr_null(catalog_volume_named(&fixture->catalog, "v"));
	ck_assert_int_eq(change_volume(fixture, CATALOG_DELETE_VOLUME, change), STATUS_MISSING);
	ck_assert_uint_gt(fixture_add_volume(fixture, "v", 0)->id, change.id);
	catalog_fixture_free(fixture);
}
END_TEST

START_TEST(only_the_owner_changes_sets_and_never_below_min_copies)
{
	struct catalog_fixture *fixture = catalog_fixture_new(3);
	const struct catalog_family *family = fixture_add_volume(fixture, "v", 3);
	uint32_t spare = fixture_add_member(fixture, NULL, GIB);
	ck_assert_int_eq(fixture_edit(fixture, family, 0, 3), STATUS_OK);
	ASSERT_REFUSED(fixture, fixture_edit(fixture, family, 0, 2), STATUS_CONFLICT, "min_copies");
	ck_assert_int_eq(fixture_edit(fixture, family, 77, 2), STATUS_CONFLICT);
	ck_assert_int_eq(fixture_edit(fixture, family, spare, 2), STATUS_OK);
	ck_assert_uint_eq(family->current[9].count, 2);
	ck_assert(disk_set_has(&family->current[9], 1) && disk_set_has(&family->current[9], spare));

	struct catalog_change edit = {.kind = CATALOG_EDIT_SETS,
				      .sets = {family->id, family->term}};
	fixture->context.proposer = family->owner + 1;
	ck_assert_int_eq(fixture_plan(fixture, &edit), STATUS_STALE);
	fixture->context.proposer = family->owner;
	edit.sets.placement_revision = fixture->catalog.placement_revision - 1;
	ck_assert_int_eq(fixture_plan(fixture, &edit), STATUS_CONFLICT);
	edit.sets.placement_revision++;
	ck_assert_int_eq(fixture_plan(fixture, &edit), STATUS_OK);
	edit.sets.term--;
	ck_assert_int_eq(fixture_plan(fixture, &edit), STATUS_STALE);
	catalog_fixture_free(fixture);
}
END_TEST

START_TEST(two_disks_of_one_member_are_one_copy)
{
	struct catalog_fixture *fixture = catalog_fixture_new(2);
	const struct catalog_family *family = fixture_add_volume(fixture, "v", 2);
	struct volume_change strict = {.id = family->id, .min_copies = 2};
	ck_assert_int_eq(change_volume(fixture, CATALOG_CONFIGURE_VOLUME, strict), STATUS_OK);
	struct disk_report disks[] = {{"/disk", true, fixture_uuid(101), GIB},
				      {"/more", true, fixture_uuid(55), GIB}};
	ck_assert_int_eq(fixture_start(fixture, 1, 1, disks, 2), STATUS_OK);
	ck_assert_int_eq(fixture_edit(fixture, family, 3, 2), STATUS_CONFLICT);
	ck_assert_int_eq(fixture_edit(fixture, family, 3, 1), STATUS_OK);
	catalog_fixture_free(fixture);
}
END_TEST

START_TEST(every_new_owner_and_every_restart_has_a_higher_term)
{
	struct catalog_fixture *fixture = catalog_fixture_new(3);
	const struct catalog_family *family = fixture_add_volume(fixture, "v", 3);
	struct disk_report disk = {"/disk", true, fixture_uuid(101), 100 * GIB};
	ck_assert_uint_eq(family->owner, 1);
	ck_assert_int_eq(fixture_start(fixture, 1, 1, &disk, 1), STATUS_OK);
	ck_assert_uint_eq(family->term, 1);
	ck_assert_int_eq(fixture_start(fixture, 1, 2, &disk, 1), STATUS_OK);
	ck_assert_uint_eq(family->term, 2);

	struct volume_change move = {.id = family->id, .owner = 3};
	ck_assert_int_eq(change_volume(fixture, CATALOG_CONFIGURE_VOLUME, move), STATUS_OK);
	ck_assert_uint_eq(family->owner, 1); /* only the owner itself may skip the lease wait */
	struct catalog_change handover = {.kind = CATALOG_HAND_OVER, .handover = {family->id, 2}};
	ck_assert_int_eq(fixture_plan(fixture, &handover), STATUS_OK);
	ck_assert(family->owner == 3 && family->term == 3 && family->wanted_owner == 0);
	ck_assert_int_eq(fixture_plan(fixture, &handover), STATUS_STALE);

	ck_assert_int_eq(fixture_member_change(fixture, CATALOG_TAKE_OVER, 3), STATUS_OK);
	ck_assert(family->owner != 3 && family->term == 4);
	catalog_fixture_free(fixture);
}
END_TEST

START_TEST(owners_are_spread_over_members_with_copies)
{
	struct catalog_fixture *fixture = catalog_fixture_new(4);
	uint32_t witness = fixture_add_member(fixture, NULL, 0);
	for (int i = 0; i < 1000; i++) {
		char name[NAME_BYTES];
		snprintf(name, sizeof(name), "v%d", i * 7 % 1000);
		fixture_add_volume(fixture, name, 3);
	}
	ck_assert_uint_lt(fixture->record_bytes,
			  2500); /* a change does not grow with the catalog */
	for (uint32_t i = 1; i < 1000; i++)
		ck_assert_str_lt(fixture->catalog.volumes_by_name[i - 1]->name,
				 fixture->catalog.volumes_by_name[i]->name);
	for (uint32_t member = 1; member <= 4; member++)
		ck_assert_uint_eq(catalog_owned_count(&fixture->catalog, member), 250);

	ck_assert_int_eq(fixture_member_change(fixture, CATALOG_STOP_MEMBER, 0), STATUS_OK);
	ck_assert_uint_eq(catalog_owned_count(&fixture->catalog, 1), 0);
	ck_assert_uint_eq(catalog_owned_count(&fixture->catalog, witness), 0);
	for (uint32_t member = 2; member <= 4; member++)
		ck_assert_uint_ge(catalog_owned_count(&fixture->catalog, member), 333);
	catalog_fixture_free(fixture);
}
END_TEST

START_TEST(a_missing_disk_waits_for_the_operator)
{
	struct catalog_fixture *fixture = catalog_fixture_new(3);
	const struct catalog *catalog = &fixture->catalog;
	const struct catalog_family *family = fixture_add_volume(fixture, "v", 3);
	struct disk_report blank = {.path = "/disk"};
	struct disk_report mounted = {"/disk", true, fixture_uuid(102), 100 * GIB};
	ck_assert_int_eq(fixture_start(fixture, 2, 2, &blank, 1), STATUS_OK);
	ck_assert_int_eq(catalog_disk_at(catalog, 2, "/disk")->state, DISK_MISSING);
	ck_assert_int_eq(fixture_start(fixture, 2, 3, &mounted, 1), STATUS_OK);
	ck_assert_int_eq(catalog_disk(catalog, 2)->state, DISK_WORKING);

	struct catalog_change add = {.kind = CATALOG_ADD_MEMBER, .member.node = fixture_uuid(2)};
	ck_assert_int_eq(fixture_plan(fixture, &add), STATUS_EXISTS);
	ck_assert_int_eq(fixture_start(fixture, 2, 4, &blank, 1), STATUS_OK);
	ck_assert_int_eq(fixture_plan(fixture, &add), STATUS_OK);
	ck_assert_int_eq(fixture_start(fixture, 2, 4, &blank, 1), STATUS_OK);
	ck_assert_ptr_null(catalog_disk_at(catalog, 2, "/disk"));
	mounted.uuid = fixture_uuid(56);
	ck_assert_int_eq(fixture_start(fixture, 2, 4, &mounted, 1), STATUS_OK);
	ck_assert_uint_eq(catalog_disk_at(catalog, 2, "/disk")->id, 4);

	ck_assert_int_eq(fixture_member_change(fixture, CATALOG_FORGET_DISKS, 0), STATUS_OK);
	ck_assert_int_eq(catalog_disk(catalog, 2)->state, DISK_LOST);
	ck_assert_int_eq(fixture_edit(fixture, family, 4, 2), STATUS_OK);
	ck_assert_int_eq(fixture_member_change(fixture, CATALOG_FORGET_DISKS, 0), STATUS_OK);
	ck_assert_ptr_null(catalog_disk(catalog, 2));
	ASSERT_REFUSED(fixture, fixture_start(fixture, 3, 2, &mounted, 1), STATUS_INVALID,
		       "another node's");
	catalog_fixture_free(fixture);
}
END_TEST

START_TEST(a_member_goes_only_if_data_and_majority_stay)
{
	struct catalog_fixture *fixture = catalog_fixture_new(3);
	const struct catalog_family *wide = fixture_add_volume(fixture, "wide", 3);
	struct volume_change thin = {.id = fixture_add_volume(fixture, "thin", 1)->id};
	ASSERT_REFUSED(fixture, fixture_member_change(fixture, CATALOG_DRAIN_MEMBER, 1),
		       STATUS_FAILED, "wide needs 3 zones");
	ASSERT_REFUSED(fixture, fixture_member_change(fixture, CATALOG_REMOVE_MEMBER, 1),
		       STATUS_FAILED, "only current copy of part of volume thin");
	ck_assert_int_eq(change_volume(fixture, CATALOG_DELETE_VOLUME, thin), STATUS_OK);
	ck_assert_int_eq(fixture_member_change(fixture, CATALOG_REMOVE_MEMBER, 1), STATUS_BUSY);
	ck_assert_int_eq(fixture_member_change(fixture, CATALOG_TAKE_OVER, 1), STATUS_OK);

	fixture->context.present.count = 2;
	ASSERT_REFUSED(fixture, fixture_member_change(fixture, CATALOG_REMOVE_MEMBER, 1),
		       STATUS_FAILED, "no majority");
	fixture->context.present.count = 3;
	ck_assert_int_eq(fixture_member_change(fixture, CATALOG_REMOVE_MEMBER, 1), STATUS_OK);
	ck_assert_int_eq(catalog_disk(&fixture->catalog, 1)->state, DISK_LOST);
	ck_assert(disk_set_has(&wide->current[0], 1));
	ck_assert_uint_eq(fixture_add_member(fixture, NULL, GIB), 4);
	catalog_fixture_free(fixture);
}
END_TEST

START_TEST(a_copy_that_is_out_of_reach_does_not_make_another_spare)
{
	struct catalog_fixture *fixture = catalog_fixture_new(5);
	const struct catalog_family *family = fixture_add_volume(fixture, "v", 5);
	struct volume_change lax = {.id = family->id, .min_copies = 2};
	ck_assert_int_eq(change_volume(fixture, CATALOG_CONFIGURE_VOLUME, lax), STATUS_OK);
	for (uint32_t disk = 1; disk <= 3; disk++)
		ck_assert_int_eq(fixture_edit(fixture, family, 0, disk), STATUS_OK);
	if (_i == 0)
		fixture->context.present.count = 4;
	else
		ck_assert_int_eq(
			fixture_start(fixture, 5, 2, &(struct disk_report){.path = "/disk"}, 1),
			STATUS_OK);
	ASSERT_REFUSED(fixture, fixture_member_change(fixture, CATALOG_REMOVE_MEMBER, 4),
		       STATUS_FAILED, "only current copy");
	ck_assert_int_eq(fixture_member_change(fixture, CATALOG_REMOVE_MEMBER, 5), STATUS_OK);
	catalog_fixture_free(fixture);
}
END_TEST

START_TEST(there_are_at_most_32_members)
{
	struct catalog_fixture *fixture = catalog_fixture_new(MEMBERS_MAX);
	struct catalog_change add = {.kind = CATALOG_ADD_MEMBER,
				     .member = {.node = fixture_uuid(77), .name = "n1"}};
	ck_assert_int_eq(fixture_plan(fixture, &add), STATUS_EXISTS);
	add.member.name[0] = 'm';
	ASSERT_REFUSED(fixture, fixture_plan(fixture, &add), STATUS_FULL, "32 members");
	catalog_fixture_free(fixture);
}
END_TEST

START_TEST(forcing_skips_what_the_absent_may_have_issued)
{
	struct catalog_fixture *fixture = catalog_fixture_new(2);
	struct catalog *catalog = &fixture->catalog;
	const struct catalog_family *family = fixture_add_volume(fixture, "v", 2);
	struct writer records = writer_growing(&fixture->heap);
	catalog_plan_forcing(catalog, 8, &(struct member_set){1, {2}}, &records);
	struct reader reader = reader_of(records.bytes, records.size_bytes);
	ck_assert_int_eq(catalog_apply(catalog, reader, &fixture->error), STATUS_OK);
	writer_release(&records);

	ck_assert(catalog->forced && catalog->lineage[0] == 8 && catalog->lineage[1] == 7);
	ck_assert(!catalog_member(catalog, 1)->voter && catalog_member(catalog, 2)->voter);
	ck_assert_uint_gt(family->term, UINT32_MAX);
	ck_assert_uint_gt(fixture_add_volume(fixture, "w", 2)->id, UINT32_MAX);
	ck_assert_int_eq(fixture_member_change(fixture, CATALOG_PROMOTE_MEMBER, 1), STATUS_OK);
	ck_assert(!catalog->forced);
	catalog_fixture_free(fixture);
}
END_TEST

START_TEST(accepting_a_loss_starts_a_new_term)
{
	struct catalog_fixture *fixture = catalog_fixture_new(3);
	const struct catalog_family *family = fixture_add_volume(fixture, "v", 3);
	struct catalog_change loss = {.kind = CATALOG_ACCEPT_LOSS, .sets.family = family->id};
	loss.sets.edits[5].add = 2;
	ck_assert_int_eq(fixture_plan(fixture, &loss), STATUS_OK);
	ck_assert(family->current[5].count == 1 && family->current[5].disks[0] == 2);
	ck_assert(family->current[6].count == 3 && family->term == 2);
	catalog_fixture_free(fixture);
}
END_TEST

static enum status change_cache(struct catalog_fixture *fixture, enum catalog_change_kind kind,
				struct cache_change cache)
{
	return fixture_plan(fixture, &(struct catalog_change){.kind = kind, .cache = cache});
}

START_TEST(a_dirty_volume_keeps_its_owner_until_it_is_discarded)
{
	struct catalog_fixture *fixture = catalog_fixture_new(3);
	const struct catalog_family *family = fixture_add_volume(fixture, "v", 3);
	const struct catalog_volume *volume = catalog_volume(&fixture->catalog, family->id);
	uint64_t revision = fixture->catalog.placement_revision;
	struct cache_change mark = {volume->id, 1, 77, fixture_uuid(9), "/ssd", 0};
	ck_assert_int_eq(change_cache(fixture, CATALOG_MARK_DIRTY, mark), STATUS_OK);
	ck_assert_int_eq(change_cache(fixture, CATALOG_MARK_DIRTY, mark), STATUS_OK);
	ck_assert_str_eq(volume->dirty_path, "/ssd");

	struct volume_change move = {.id = volume->id, .owner = 3};
	ck_assert_int_eq(change_volume(fixture, CATALOG_CONFIGURE_VOLUME, move), STATUS_OK);
	struct catalog_change handover = {.kind = CATALOG_HAND_OVER, .handover = {family->id, 1}};
	ck_assert_int_eq(fixture_plan(fixture, &handover), STATUS_OK);
	ck_assert_int_eq(fixture_member_change(fixture, CATALOG_STOP_MEMBER, 1), STATUS_OK);
	ck_assert_int_eq(fixture_member_change(fixture, CATALOG_TAKE_OVER, 1), STATUS_OK);
	ck_assert(family->owner == 1 && family->term == 2 && volume->dirty_id == 77);
	ASSERT_REFUSED(fixture, fixture_member_change(fixture, CATALOG_REMOVE_MEMBER, 1),
		       STATUS_FAILED, "cache discard v");
	ck_assert_int_eq(change_cache(fixture, CATALOG_MARK_CLEAN, mark), STATUS_STALE);

	fixture->context.proposer = 2;
	struct cache_change discard = {.volume = volume->id, .dirty_id = 76};
	ck_assert_int_eq(change_cache(fixture, CATALOG_DISCARD_CACHE, discard), STATUS_CONFLICT);
	discard.dirty_id = 77;
	ck_assert_int_eq(change_cache(fixture, CATALOG_DISCARD_CACHE, discard), STATUS_OK);
	ck_assert(volume->dirty_id == 0 && volume->dirty_path[0] == 0 && family->term == 3);
	ck_assert_int_eq(fixture_member_change(fixture, CATALOG_TAKE_OVER, 1), STATUS_OK);
	ck_assert_uint_eq(family->owner, 3);
	ck_assert_uint_eq(fixture->catalog.placement_revision, revision);
	catalog_fixture_free(fixture);
}
END_TEST

START_TEST(only_a_committed_staging_layer_outlives_a_discard)
{
	struct catalog_fixture *fixture = catalog_fixture_new(1);
	const struct catalog *catalog = &fixture->catalog;
	const struct catalog_volume *volume =
		catalog_volume(catalog, fixture_add_volume(fixture, "v", 1)->id);
	struct cache_change change = {.volume = volume->id, .term = 1, .dirty_id = 77};
	ck_assert_int_eq(change_cache(fixture, CATALOG_OPEN_STAGING, change), STATUS_CONFLICT);
	ck_assert_int_eq(change_cache(fixture, CATALOG_MARK_DIRTY, change), STATUS_OK);
	ck_assert_int_eq(change_cache(fixture, CATALOG_OPEN_STAGING, change), STATUS_OK);
	change.layer = volume->staging_layer;
	ck_assert_int_eq(change_cache(fixture, CATALOG_OPEN_STAGING, change), STATUS_OK);
	ck_assert_ptr_null(catalog_layer(catalog, change.layer));
	ck_assert_int_eq(change_cache(fixture, CATALOG_COMMIT_STAGING, change), STATUS_CONFLICT);
	change.layer = volume->staging_layer;
	ck_assert_uint_eq(catalog_layer(catalog, change.layer)->parent, volume->layer);

	if (_i > 0) {
		ck_assert_int_eq(change_cache(fixture, CATALOG_COMMIT_STAGING, change), STATUS_OK);
		ck_assert_int_eq(change_cache(fixture, CATALOG_OPEN_STAGING, change),
				 STATUS_CONFLICT);
		ck_assert_int_eq(change_cache(fixture, CATALOG_MARK_CLEAN, change),
				 STATUS_CONFLICT);
	}
	ck_assert_int_eq(change_cache(fixture, CATALOG_DISCARD_CACHE, change), STATUS_OK);
	ck_assert_uint_eq(volume->staging_layer, _i > 0 ? change.layer : 0);
	change.term = 2;
	if (_i == 1)
		ck_assert_int_eq(change_cache(fixture, CATALOG_DROP_STAGING, change), STATUS_OK);
	if (_i == 2)
		ck_assert_int_eq(change_volume(fixture, CATALOG_DELETE_VOLUME,
					       (struct volume_change){.id = change.volume}),
				 STATUS_OK);
	ck_assert_ptr_null(catalog_layer(catalog, change.layer));
	catalog_fixture_free(fixture);
}
END_TEST

const char *unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_volume_takes_defaults_that_fit_the_zones, 0, 4);
	tcase_add_loop_test(tests, a_bad_volume_is_refused, 0, ARRAY_COUNT(BAD_VOLUMES));
	tcase_add_test(tests, a_volume_grows_and_its_ids_are_not_reused);
	tcase_add_test(tests, only_the_owner_changes_sets_and_never_below_min_copies);
	tcase_add_test(tests, two_disks_of_one_member_are_one_copy);
	tcase_add_test(tests, every_new_owner_and_every_restart_has_a_higher_term);
	tcase_add_test(tests, owners_are_spread_over_members_with_copies);
	tcase_add_test(tests, a_missing_disk_waits_for_the_operator);
	tcase_add_test(tests, a_member_goes_only_if_data_and_majority_stay);
	tcase_add_loop_test(tests, a_copy_that_is_out_of_reach_does_not_make_another_spare, 0, 2);
	tcase_add_test(tests, there_are_at_most_32_members);
	tcase_add_test(tests, forcing_skips_what_the_absent_may_have_issued);
	tcase_add_test(tests, accepting_a_loss_starts_a_new_term);
	tcase_add_test(tests, a_dirty_volume_keeps_its_owner_until_it_is_discarded);
	tcase_add_loop_test(tests, only_a_committed_staging_layer_outlives_a_discard, 0, 3);
	return "catalog";
}
