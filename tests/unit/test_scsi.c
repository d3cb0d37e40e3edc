/* SCSI decoding, and the plugin's notion of a freeze. */
#include "base/checksum.h"
#include "tests/unit/unit.h"
#include "tgt-backend/scsi.h"
#include "tgt-backend/stall.h"

#include <stdlib.h>

#define SEED 1
#define CDB(...) ((const uint8_t[SCSI_CDB_BYTES]){__VA_ARGS__})
#define FF8 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff

static struct scsi_unit unit;
static struct scsi_command command;
static struct scsi_plan plan;
static uint8_t out[2 * BLOCK_BYTES];
static uint8_t in[2 * BLOCK_BYTES];

static void make_unit(uint64_t size_bytes, uint32_t block_bytes)
{
	unit = (struct scsi_unit){.block_count = size_bytes / block_bytes,
				  .block_bytes = block_bytes,
				  .identity = lun_identity((struct uuid){{1, 2, 3, 4, 5}}),
				  .vendor = "V",
				  .product = "P",
				  .revision = "1"};
}

static void set_up(void)
{
	make_unit(GIB, 512);
	memset(out, 0, sizeof(out));
}

static enum sense decode(const uint8_t *cdb, size_t out_bytes, size_t in_bytes)
{
	static uint8_t kept[SCSI_CDB_BYTES];
	memcpy(kept, cdb, sizeof(kept));
	command = (struct scsi_command){
		kept, in_bytes == 0, {NULL, out, out_bytes}, {NULL, in, in_bytes}};
	scsi_decode(&unit, &command, &plan);
	return plan.answer.sense;
}

static void expect_step(uint32_t index, enum request_kind kind, uint64_t offset_bytes,
			uint64_t size_bytes)
{
	ck_assert_uint_lt(index, plan.step_count);
	struct scsi_step step = scsi_plan_step(&plan, &command, index);
	ck_assert_int_eq(step.kind, kind);
	ck_assert_uint_eq(step.offset_bytes, offset_bytes);
	ck_assert_uint_eq(step.size_bytes, size_bytes);
}

START_TEST(every_size_of_cdb_names_the_same_blocks)
{
	const uint8_t *reads[] = {
		CDB(0x08, 0x01, 0x02, 0x03, 2),
		CDB(0x28, 0, 0, 0x01, 0x02, 0x03, 0, 0, 2),
		CDB(0xa8, 0, 0, 0x01, 0x02, 0x03, 0, 0, 0, 2),
		CDB(0x88, 0, 0, 0, 0, 0, 0, 0x01, 0x02, 0x03, 0, 0, 0, 2),
	};
	for (uint32_t block_bytes = 512; block_bytes <= 4096; block_bytes *= 8) {
		make_unit(GIB, block_bytes);
		for (size_t i = 0; i < ARRAY_COUNT(reads); i++) {
			decode(reads[i], 0, 2 * block_bytes);
			expect_step(0, REQUEST_READ, 0x010203ULL * block_bytes, 2 * block_bytes);
		}
	}
	decode(CDB(0x08), 0, 1);
	ck_assert_uint_eq(plan.answer.in_bytes, 256 * 4096);
}
END_TEST

START_TEST(bad_commands_are_refused_with_their_sense)
{
	const struct {
		const uint8_t *cdb;
		size_t out_bytes;
		enum sense sense;
	} cases[] = {
		{CDB(0x8a, 0, FF8, 0, 0, 0, 2), 1024, SENSE_OUT_OF_RANGE},
		{CDB(0x8a, 0, 0, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1), 512, SENSE_OUT_OF_RANGE},
		{CDB(0x93, 0, 0, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1), 512, SENSE_OUT_OF_RANGE},
		{CDB(0x2a, 0, 0, 0x1f, 0xff, 0xff, 0, 0, 2), 1024, SENSE_OUT_OF_RANGE},
		{CDB(0x9e, 0x12, FF8), 0, SENSE_OUT_OF_RANGE},
		{CDB(0x91, 0, FF8), 0, SENSE_OUT_OF_RANGE},
		{CDB(0x28, 0, 0, 0, 0, 0, 0, 0x40, 0x01), 0, SENSE_BAD_CDB},
		{CDB(0x28, 0x20, 0, 0, 0, 0, 0, 0, 1), 0, SENSE_BAD_CDB},
		{CDB(0x41, 0x10, 0, 0, 0, 0, 0, 0, 1), 512, SENSE_BAD_CDB},
		{CDB(0x41), 512, SENSE_BAD_CDB},
		{CDB(0x9e, 0x1f), 0, SENSE_BAD_CDB},
		{CDB(0x12, 1, 0x81), 0, SENSE_BAD_CDB},
		{CDB(0x2a, 0, 0, 0, 0, 0, 0, 0, 1), 200, SENSE_BAD_TRANSFER_LENGTH},
		{CDB(0x41, 0, 0, 0, 0, 0, 0, 0, 1), 0, SENSE_BAD_TRANSFER_LENGTH},
		{CDB(0x2f, 0x02, 0, 0, 0, 0, 0, 0, 2), 512, SENSE_BAD_TRANSFER_LENGTH},
		{CDB(0x42, 0, 0, 0, 0, 0, 0, 0, 24), 8, SENSE_BAD_TRANSFER_LENGTH},
		{CDB(0x42, 0, 0, 0, 0, 0, 0, 0, 7), 7, SENSE_BAD_LIST_LENGTH},
		{CDB(0x1a, 0, 0xc8), 0, SENSE_CANNOT_SAVE},
		{CDB(0x04), 0, SENSE_BAD_OPCODE},
		{CDB(0x8b), 0, SENSE_BAD_OPCODE},
	};
	for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
		enum sense sense = decode(cases[i].cdb, cases[i].out_bytes, 0);
		ck_assert_msg(sense == cases[i].sense && plan.step_count == 0, "case %zu: %06x", i,
			      sense);
	}
	/* No residual could tell this initiator that nothing was written. */
	ck_assert_int_eq(decode(CDB(0x2a, 0, 0, 0, 0, 0, 0, 0, 1), 0, 512),
			 SENSE_BAD_TRANSFER_LENGTH);
}
END_TEST

START_TEST(write_same_unmaps_only_zeros)
{
	decode(CDB(0x41, 0x08, 0, 0, 0, 1, 0, 0x80, 0), 512, 0);
	expect_step(0, REQUEST_UNMAP, 512, 16 * MIB);
	decode(CDB(0x41, 0, 0, 0, 0, 1, 0, 0, 1), 512, 0);
	expect_step(0, REQUEST_WRITE_SAME, 512, 512);
	out[511] = 1;
	decode(CDB(0x41, 0x08, 0, 0, 0, 1, 0, 0x40, 1), 512, 0);
	expect_step(0, REQUEST_WRITE_SAME, 512, 8 * MIB);
	expect_step(1, REQUEST_WRITE_SAME, 8 * MIB + 512, 512);
}
END_TEST

START_TEST(one_bad_range_stops_a_whole_unmap)
{
	store_be(out + 2, 2, 32);
	store_be(out + 16, 4, 8);
	store_be(out + 24, 8, unit.block_count - 1);
	store_be(out + 32, 4, 1);
	const uint8_t *cdb = CDB(0x42, 0, 0, 0, 0, 0, 0, 0, 40);
	decode(cdb, 40, 0);
	expect_step(1, REQUEST_UNMAP, GIB - 512, 512);
	store_be(out + 32, 4, 2);
	ck_assert_int_eq(decode(cdb, 40, 0), SENSE_OUT_OF_RANGE);
	ck_assert_uint_eq(plan.step_count, 0);
}
END_TEST

START_TEST(a_miscompare_says_where)
{
	uint8_t found[1024] = {[700] = 1};
	/* Byte for byte, and one block against all. */
	decode(CDB(0x2f, _i == 0 ? 0x02 : 0x06, 0, 0, 0, 0, 0, 0, 2), _i == 0 ? 1024 : 512, 0);
	scsi_take_data(&plan, &command, (struct slice){NULL, found, sizeof(found)});
	ck_assert_int_eq(plan.answer.sense, SENSE_MISCOMPARE);
	ck_assert_uint_eq(plan.answer.information, 700);
}
END_TEST

START_TEST(lba_status_starts_where_it_was_asked_to)
{
	make_unit(VOLUME_BYTES_MAX, 512);
	decode(CDB(0x9e, 0x12, 0, 0, 0, 0, 0, 0, 0, 9, 0, 0, 0, 40), 0, 40);
	expect_step(0, REQUEST_MAP, 9 * 512, TIB - 9 * 512);
	struct volume_map map = {3, {{7 * 512, true}, {GIB, false}, {4096, true}}};
	scsi_take_map(&plan, &command, &map);
	ck_assert_uint_eq(plan.answer.in_bytes, 40);
	ck_assert_mem_eq(in,
			 "\0\0\0\x24\0\0\0\0"
			 "\0\0\0\0\0\0\0\x09\0\0\0\x07\0\0\0\0"
			 "\0\0\0\0\0\0\0\x10\0\x20\0\0\x01\0\0\0",
			 40);
}
END_TEST

START_TEST(only_a_block_with_no_good_copy_is_a_medium_error)
{
	for (enum status status = STATUS_FAILED; status < STATUS_COUNT; status++) {
		scsi_take_failure(&plan, status);
		ck_assert_int_ne(plan.answer.status, SCSI_GOOD);
		ck_assert_int_eq(plan.answer.sense >> 16 == 3, status == STATUS_CORRUPT);
		ck_assert_int_eq(plan.answer.sense == SENSE_NO_SPACE, status == STATUS_FULL);
		if (reply_status_may_pass(status))
			ck_assert_int_eq(plan.answer.status, SCSI_BUSY);
	}
}
END_TEST

START_TEST(an_unknown_volume_has_no_identity_yet)
{
	unit.block_count = unit.block_bytes = 0;
	unit.not_ready = SENSE_BECOMING_READY;
	ck_assert_int_eq(decode(CDB(0x12, 0, 0, 0, 255), 0, 255), SENSE_NONE);
	ck_assert_int_eq(decode(CDB(0x12, 1, 0x83, 0, 255), 0, 255), SENSE_BECOMING_READY);
	ck_assert_int_eq(decode(CDB(0x25), 0, 8), SENSE_BECOMING_READY);
}
END_TEST

static uint64_t chance(void)
{
	static uint64_t counter = SEED;
	return hash_mix(counter++);
}

/* Mostly small, or hardly a command would be accepted. Exactly as large as asked, for ASan. */
static struct slice random_buffer(size_t size_bytes, unsigned sparseness)
{
	struct slice slice = {NULL, size_bytes == 0 ? NULL : calloc(1, size_bytes), size_bytes};
	for (size_t i = 0; i < min_u64(size_bytes, 64); i++)
		if (chance() % sparseness == 0)
			slice.bytes[i] = (uint8_t)(chance() >> (56 + chance() % 8));
	return slice;
}

static size_t random_size(void)
{
	static const size_t sizes[] = {0, 0, 1, 7, 8, 16, 24, 40, 255, 512, 513, 4096, 8192};
	return sizes[chance() % ARRAY_COUNT(sizes)];
}

static bool step_is_sound(struct scsi_step step)
{
	struct request request = {.kind = step.kind,
				  .offset_bytes = step.offset_bytes,
				  .size_bytes = step.size_bytes};
	if (request_is_change(step.kind)) {
		request.data = step.data;
		if (unit.is_read_only || scsi_access(command.cdb[0], 0) != ACCESS_WRITE)
			return false;
	}
	if (step.size_bytes == 0)
		return true;
	if (step.kind == REQUEST_MAP) {
		scsi_take_map(&plan, &command, &(struct volume_map){1, {{step.size_bytes, true}}});
	} else if (step.kind == REQUEST_READ && step.data.size_bytes > 0) {
		memset(step.data.bytes, 0, step.size_bytes);
	} else if (step.kind == REQUEST_READ) {
		struct slice data = random_buffer(step.size_bytes, 64);
		scsi_take_data(&plan, &command, data);
		free(data.bytes);
	}
	return request_range_is_valid(&request) &&
	       step.offset_bytes + step.size_bytes <= unit.block_count * unit.block_bytes;
}

static bool random_command_is_sound(void)
{
	make_unit(chance() % 2 == 0 ? MIB : VOLUME_BYTES_MAX, chance() % 2 == 0 ? 512 : 4096);
	unit.is_read_only = chance() % 8 == 0;
	if (chance() % 16 == 0)
		unit = (struct scsi_unit){
			.not_ready = SENSE_NO_MEDIUM, .vendor = "", .product = "", .revision = ""};
	struct slice cdb = random_buffer(SCSI_CDB_BYTES, 1 + chance() % 6);
	do
		cdb.bytes[0] = (uint8_t)chance();
	while (scsi_access(cdb.bytes[0], 0x12) == ACCESS_FREE && chance() % 4 != 0);
	command =
		(struct scsi_command){cdb.bytes, chance() % 4 != 0, random_buffer(random_size(), 5),
				      random_buffer(random_size(), 64)};
	scsi_decode(&unit, &command, &plan);

	bool is_sound = plan.answer.status == SCSI_GOOD || plan.step_count == 0;
	for (uint32_t i = 0; i < plan.step_count; i++)
		is_sound &= step_is_sound(scsi_plan_step(&plan, &command, i));
	free(cdb.bytes);
	free(command.out.bytes);
	free(command.in.bytes);
	return is_sound;
}

START_TEST(random_commands_stay_within_the_unit_and_their_buffers)
{
	unsigned stepped_count = 0;
	for (int round = 0; round < 200000; round++) {
		if (!random_command_is_sound())
			ck_abort_msg("seed %d, round %d", SEED, round);
		stepped_count += plan.step_count > 0;
	}
	ck_assert_uint_gt(stepped_count, 2000);
}
END_TEST

START_TEST(short_stalls_in_a_row_add_up_to_a_freeze)
{
	struct stall stall = {0};
	uint64_t now_ms = 0;
	for (int i = 0; i < 1000; i++) {
		now_ms += i % 20 == 0 ? 2000 : GATEWAY_TICK_MS + 10;
		ck_assert(!stall_is_freeze(stall, now_ms));
		stall = stall_ticked(stall, now_ms);
	}
	ck_assert(stall_is_freeze(stall, now_ms + 3500));
	stall = stall_ticked(stall, now_ms + 2500);
	ck_assert(stall_is_freeze(stall, now_ms + 5000));
}
END_TEST

const char *unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, NULL);
	tcase_add_test(tests, every_size_of_cdb_names_the_same_blocks);
	tcase_add_test(tests, bad_commands_are_refused_with_their_sense);
	tcase_add_test(tests, write_same_unmaps_only_zeros);
	tcase_add_test(tests, one_bad_range_stops_a_whole_unmap);
	tcase_add_loop_test(tests, a_miscompare_says_where, 0, 2);
	tcase_add_test(tests, lba_status_starts_where_it_was_asked_to);
	tcase_add_test(tests, only_a_block_with_no_good_copy_is_a_medium_error);
	tcase_add_test(tests, an_unknown_volume_has_no_identity_yet);
	tcase_add_test(tests, random_commands_stay_within_the_unit_and_their_buffers);
	tcase_add_test(tests, short_stalls_in_a_row_add_up_to_a_freeze);
	return "scsi";
}
