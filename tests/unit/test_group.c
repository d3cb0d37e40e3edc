/* The group's frames, and the bytes of notes and records: pinned, and safe against any input. */
#include "base/checksum.h"
#include "cluster/catalog_records.h"
#include "cluster/group.h"
#include "cluster/notes.h"
#include "tests/unit/catalog_fixture.h"
#include "tests/unit/turns.h"
#include "tests/unit/unit.h"

#include <stdio.h>

#define SEED 20261225
#define FRAMES_MAX 8

/* A group whose frames the test carries by hand. */
struct end {
	struct membership membership;
	const struct membership_events *events;
	struct group group;
	struct writer frames[FRAMES_MAX];
	uint32_t frame_count;
	struct writer received;
	uint32_t received_count;
};

static struct io *io;
static struct end sender;
static struct end receiver;
static uint32_t logged_count;

static void joined(struct membership *membership, const struct membership_events *events,
		   void *context)
{
	CONTAINER_OF(membership, struct end, membership)->events = events;
	events->changed(context, &(struct membership_view){true, true, 2, {1, 2}});
}

static void sent(struct membership *membership, const uint8_t *bytes, size_t size_bytes)
{
	struct end *end = CONTAINER_OF(membership, struct end, membership);
	ck_assert(size_bytes <= MEMBERSHIP_MESSAGE_BYTES_MAX && end->frame_count < FRAMES_MAX);
	end->frames[end->frame_count] = writer_growing(io_heap(io));
	put_bytes(&end->frames[end->frame_count++], bytes, size_bytes);
}

static void closed(struct membership *membership)
{
	struct end *end = CONTAINER_OF(membership, struct end, membership);
	for (uint32_t i = 0; i < end->frame_count; i++)
		writer_release(&end->frames[i]);
	writer_release(&end->received);
}

static void changed(struct group *group, bool calm)
{
	(void)group, (void)calm;
}

static void received(struct group *group, const struct group_sender *from, struct reader message)
{
	struct end *end = CONTAINER_OF(group, struct end, group);
	ck_assert_str_eq(from->name, "b");
	end->received_count++;
	put_bytes(&end->received, message.bytes, message.left_bytes);
}

static void open_end(struct end *end, const char *name, const char *cluster_name, uint8_t key)
{
	static const struct group_events events = {changed, received};
	*end = (struct end){{joined, sent, closed}, .received = writer_growing(io_heap(io))};
	struct cluster_options options = {.name = name,
					  .membership = &end->membership,
					  .cluster_name = cluster_name,
					  .key = {key}};
	group_init(&end->group, io, &options, (uint64_t)name[0]);
	group_join(&end->group, &events);
}

static void count_line(void *context, enum io_log_level level, const char *line)
{
	(void)context, (void)level, (void)line;
	logged_count++;
}

static void set_up(void)
{
	struct error error;
	ck_assert_int_eq(io_create("test", &io, &error), STATUS_OK);
	io_set_log_sink(io, count_line, NULL);
	logged_count = 0;
	open_end(&receiver, "a", "prod", 1);
	open_end(&sender, "b", "prod", 1);
}

static void tear_down(void)
{
	group_leave(&sender.group);
	group_leave(&receiver.group);
	turns_end_clean(io);
}

static uint32_t send_bytes(uint64_t to, size_t size_bytes)
{
	struct writer message = writer_growing(io_heap(io));
	for (size_t i = 0; i < size_bytes; i++)
		put_u8(&message, (uint8_t)hash_mix(i));
	group_send(&sender.group, to, &message);
	uint32_t sum = checksum(0, message.bytes, size_bytes);
	writer_release(&message);
	return sum;
}

static void carry(uint32_t frame, size_t size_bytes)
{
	const struct writer *bytes = &sender.frames[frame];
	receiver.events->received(&receiver.group, 2, bytes->bytes,
				  min_u64(size_bytes, bytes->size_bytes));
}

START_TEST(a_long_message_arrives_whole_or_not_at_all)
{
	uint32_t sum = send_bytes(GROUP_EVERYONE, 150 * KIB);
	send_bytes('a', 150 * KIB);
	send_bytes('c', 1);
	ck_assert_uint_eq(sender.frame_count, 7);
	static const uint32_t broken[] = {0, 2, 1, 2, 0, 4, 5, 6};
	for (size_t i = 0; i < ARRAY_COUNT(broken); i++)
		carry(broken[i], SIZE_MAX);
	ck_assert_uint_eq(receiver.received_count, 0);

	for (uint32_t frame = 0; frame < 3; frame++)
		carry(frame, SIZE_MAX);
	ck_assert_uint_eq(receiver.received_count, 1);
	ck_assert_uint_eq(checksum(0, receiver.received.bytes, receiver.received.size_bytes), sum);
}
END_TEST

START_TEST(a_stranger_is_refused_by_name_and_logged_once)
{
	static const char *const causes[] = {"wrong cluster key", "name is \"test\"", "version 2"};
	group_leave(&sender.group);
	open_end(&sender, "b", _i == 1 ? "test" : "prod", _i == 0 ? 2 : 1);
	send_bytes(GROUP_EVERYONE, 10);
	sender.frames[0].bytes[5] += _i == 2;
	for (int i = 0; i < 5; i++)
		carry(0, SIZE_MAX);
	ck_assert(receiver.received_count == 0 && logged_count == 1);
	ck_assert_ptr_nonnull(strstr(receiver.group.refusal, "Node \"b\""));
	ck_assert_ptr_nonnull(strstr(receiver.group.refusal, causes[_i]));
	ck_assert_uint_eq(group_other_count(&receiver.group), 0); /* no round waits for it */
}
END_TEST

START_TEST(no_altered_or_cut_frame_gets_through)
{
	send_bytes(GROUP_EVERYONE, 10);
	struct writer *frame = &sender.frames[0];
	ck_assert_uint_eq(checksum(0, frame->bytes, frame->size_bytes), 294826437);
	for (size_t i = 0; i < frame->size_bytes; i++) {
		carry(0, i);
		frame->bytes[i] ^= 0x10;
		carry(0, SIZE_MAX);
		frame->bytes[i] ^= 0x10;
	}
	ck_assert_uint_eq(receiver.received_count, 0);
}
END_TEST

/* Changes a few bytes, and maybe cuts the end off. */
static struct reader mangle(struct writer *copy, struct reader original, uint64_t *chance)
{
	copy->size_bytes = 0;
	put_bytes(copy, original.bytes, original.left_bytes);
	for (int i = 0; i < 3; i++) {
		*chance = hash_mix(*chance);
		copy->bytes[(*chance >> 8) % copy->size_bytes] = (uint8_t)*chance;
	}
	return reader_of(copy->bytes,
			 *chance % 4 == 0 ? (*chance >> 32) % copy->size_bytes : copy->size_bytes);
}

START_TEST(a_note_is_pinned_and_any_bytes_are_safe_to_decode)
{
	printf("seed %d\n", SEED);
	struct writer change = writer_growing(io_heap(io));
	struct disk_report disks[MEMBER_DISKS_MAX] = {{"/disk", true, {{3}}, GIB}};
	struct catalog_change start = {
		.kind = CATALOG_START_MEMBER,
		.member = {.run = 5, .name = "a", .disk_count = 1, .disks = disks}};
	put_catalog_change(&change, &start);
	struct note note = {NOTE_PROPOSE,
			    {{1}},
			    {{2}},
			    {3},
			    4,
			    5,
			    {6, 7, 8},
			    9,
			    "zone",
			    "address",
			    {1, {{{{10}}, 11}}},
			    .records = reader_of(change.bytes, change.size_bytes)};
	struct writer bytes = writer_growing(io_heap(io));
	put_note(&bytes, &note);
	ck_assert_uint_eq(checksum(0, bytes.bytes, bytes.size_bytes), 3441994949);

	struct writer copy = writer_growing(io_heap(io));
	uint64_t chance = SEED;
	uint32_t sound_count = 0;
	for (int i = 0; i < 20000; i++) {
		if (!get_note(mangle(&copy, reader_of(bytes.bytes, bytes.size_bytes), &chance),
			      &note))
			continue;
		get_catalog_change(&note.records, &start, disks);
		sound_count += reader_is_done(&note.records);
		ck_assert_uint_le(note.roster.count, MEMBERS_MAX);
	}
	ck_assert(sound_count > 0 && sound_count < 20000);
	writer_release(&change);
	writer_release(&bytes);
	writer_release(&copy);
}
END_TEST

/* One record's value is mangled and given a right checksum, so that its decoder sees it. */
static void apply_mangled(struct reader whole, uint32_t victim, uint64_t *chance)
{
	struct writer records = writer_growing(io_heap(io));
	struct writer copy = writer_growing(io_heap(io));
	struct record record;
	for (uint32_t place = 0; records_next(&whole, &record); place++) {
		struct reader value =
			place == victim ? mangle(&copy, record.value, chance) : record.value;
		records_put(&records, &record.key, value.bytes, value.left_bytes);
	}
	struct catalog catalog;
	struct error error;
	catalog_init(&catalog, io_heap(io));
	struct reader mangled = reader_of(records.bytes, records.size_bytes);
	if (catalog_apply(&catalog, mangled, &error) == STATUS_OK &&
	    catalog_verify(&catalog, &error) == STATUS_OK)
		ck_assert_uint_le(catalog_zone_count(&catalog), 3);
	ck_assert_int_ne(
		catalog_apply(&catalog, reader_of(mangled.bytes, mangled.left_bytes - 1), &error),
		STATUS_OK);
	catalog_destroy(&catalog);
	writer_release(&records);
	writer_release(&copy);
}

START_TEST(the_records_are_pinned_and_any_bytes_are_safe_to_apply)
{
	printf("seed %d\n", SEED);
	struct catalog_fixture *fixture = catalog_fixture_new(3);
	fixture_add_volume(fixture, "v", 2);
	struct writer whole = writer_growing(io_heap(io));
	catalog_dump(&fixture->catalog, &whole);
	record_receipt(&whole, &(struct catalog_receipt){1, 2, 3, 3, (uint8_t[3]){0}});
	uint64_t digest = 0;
	for (size_t i = 0; i < whole.size_bytes; i++)
		digest = hash_mix(digest + whole.bytes[i]);
	ck_assert_uint_eq(digest, 15068272084931586203ULL);

	uint64_t chance = SEED;
	for (uint32_t i = 0; i < 6000; i++)
		apply_mangled(reader_of(whole.bytes, whole.size_bytes), i % 12, &chance);
	writer_release(&whole);
	catalog_fixture_free(fixture);
}
END_TEST

const char *unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, a_long_message_arrives_whole_or_not_at_all);
	tcase_add_loop_test(tests, a_stranger_is_refused_by_name_and_logged_once, 0, 3);
	tcase_add_test(tests, no_altered_or_cut_frame_gets_through);
	tcase_add_test(tests, a_note_is_pinned_and_any_bytes_are_safe_to_decode);
	tcase_add_test(tests, the_records_are_pinned_and_any_bytes_are_safe_to_apply);
	return "group";
}
