#include "base/checksum.h"
#include "base/object.h"
#include "base/records.h"
#include "base/table.h"
#include "tests/unit/io_fixture.h"

#define ITEM_COUNT 1000

struct item {
	struct list link;
	struct table_link entry;
	bool is_in;
};

START_TEST(checksums_and_hashes_match_published_values)
{
	static const uint8_t zeros[32];
	ck_assert_uint_eq(checksum(0, "123456789", 9), 0xe3069283);
	ck_assert_uint_eq(checksum(checksum(0, "1234", 4), "56789", 5), 0xe3069283);
	ck_assert_uint_eq(checksum(0, zeros, sizeof(zeros)), 0x8a9136aa); /* RFC 3720, B.4 */
	ck_assert_uint_eq(hash_mix(0x9e3779b97f4a7c15), 0xe220a8397b1dcdaf);
}
END_TEST

START_TEST(arithmetic_holds_at_the_edges)
{
	uint8_t bytes[100] = {0};
	uint64_t seen = 0;

	ck_assert_uint_eq(divide_up(UINT64_MAX, 2), 1ULL << 63);
	ck_assert_uint_eq(round_up(4096, 4096), 4096);
	ck_assert_uint_eq(round_up(4097, 4096), 8192);
	ck_assert_uint_eq(round_down(8191, 4096), 4096);
	ck_assert_uint_eq(subtract_or_zero(1, 2), 0);
	BIT_FOR_EACH (bit, 0x8000000000000005)
		seen = seen * 100 + bit + 1;
	ck_assert_uint_eq(seen, 10364);
	for (size_t i = 0; i < sizeof(bytes); bytes[i++] = 0) {
		bytes[i] = 1;
		ck_assert(bytes_are_zero(bytes, i) && !bytes_are_zero(bytes, sizeof(bytes)));
	}
}
END_TEST

START_TEST(fields_are_big_endian_and_come_back)
{
	struct writer writer = writer_growing(io_heap(fixture.io));
	struct uuid id = {{0x01, 0x23, [15] = 0xff}};
	char text[4];

	put_u16(&writer, 0x0102);
	put_u32(&writer, 0x03040506);
	put_text(&writer, "abc");
	ck_assert_mem_eq(writer.bytes, "\1\2\3\4\5\6\0\3abc", 11);
	put_uuid(&writer, id);
	for (uint64_t i = 0; i < ITEM_COUNT; i++)
		put_u64(&writer, ~i);

	struct reader reader = reader_of(writer.bytes, writer.size_bytes);
	ck_assert_uint_eq(get_u16(&reader), 0x0102);
	ck_assert_uint_eq(get_u32(&reader), 0x03040506);
	get_text(&reader, text, sizeof(text));
	ck_assert_str_eq(text, "abc");
	struct uuid_text shown = uuid_text(get_uuid(&reader));
	ck_assert_str_eq(shown.text, "01230000-0000-0000-0000-0000000000ff");
	for (uint64_t i = 0; i < ITEM_COUNT; i++)
		ck_assert(!reader_is_done(&reader) && get_u64(&reader) == ~i);
	ck_assert(reader_is_done(&reader));
	writer_release(&writer);
}
END_TEST

START_TEST(a_reader_never_leaves_its_bytes)
{
	static const char texts[][7] = {"\0\4abcd", "\0\3a\0c", "\0\11abc"};
	struct reader reader = reader_of("\1\2\3", 3);

	ck_assert_uint_eq(get_u32(&reader), 0);
	ck_assert_uint_eq(get_u8(&reader), 0);
	ck_assert(!reader_is_done(&reader));
	for (size_t i = 0; i < ARRAY_COUNT(texts); i++) {
		char text[4] = "old";
		reader = reader_of(texts[i], sizeof(texts[i]));
		get_text(&reader, text, sizeof(text));
		ck_assert(reader.failed && text[0] == '\0');
	}
}
END_TEST

START_TEST(buffers_are_aligned_and_counted)
{
	struct heap *heap = io_heap(fixture.io);

	for (size_t size_bytes = 1; size_bytes <= 32 * MIB; size_bytes *= 4) {
		struct slice slice = slice_new(heap, size_bytes);
		ck_assert_uint_eq((uintptr_t)slice.bytes % BUFFER_ALIGNMENT, 0);
		struct slice last = slice_hold(slice_part(slice, size_bytes - 1, 1));
		slice_release(&slice);
		last.bytes[0] = 1;
		ck_assert(!heap_is_empty(heap));
		slice_release(&last);
		ck_assert(heap_is_empty(heap));
	}
	ck_assert_uint_le(heap->spare_buffer_bytes, 16 * MIB);
}
END_TEST

START_TEST(destroying_a_heap_frees_what_is_left)
{
	struct heap heap;

	heap_init(&heap);
	uint64_t *numbers = HEAP_NEW_ARRAY(&heap, uint64_t, 4);
	ck_assert(bytes_are_zero(numbers, 4 * sizeof(*numbers)));
	numbers[3] = 7;
	numbers = HEAP_RESIZE_ARRAY(&heap, numbers, uint64_t, MIB);
	ck_assert_uint_eq(numbers[3], 7);
	buffer_new(&heap, BLOCK_BYTES);
	buffer_new(&heap, MIB);
	heap_destroy(&heap);
	ck_assert(heap_is_empty(&heap));
}
END_TEST

START_TEST(lists_keep_their_order)
{
	struct item items[5] = {0};
	struct list front;
	struct list back;

	list_init(&front);
	list_init(&back);
	list_append(&front, &items[1].link);
	list_prepend(&front, &items[0].link);
	for (size_t i = 2; i < ARRAY_COUNT(items); i++)
		list_append(&back, &items[i].link);
	list_splice(&front, &back);
	ck_assert(list_is_empty(&back));
	LIST_FOR_EACH_SAFE (item, &front, struct item, link)
		if ((item - items) % 2 == 1)
			list_remove(&item->link);
	for (size_t i = 0; i < ARRAY_COUNT(items); i += 2)
		ck_assert_ptr_eq(LIST_POP(&front, struct item, link), &items[i]);
	ck_assert_ptr_null(LIST_POP(&front, struct item, link));
}
END_TEST

START_TEST(a_table_agrees_with_an_array)
{
	static struct item items[ITEM_COUNT];
	struct table table;

	table_init(&table, io_heap(fixture.io));
	for (int step = 0; step < 10 * ITEM_COUNT; step++) {
		uint64_t index = random_number() % ITEM_COUNT;
		struct table_key key = {index % 7, index / 7};
		struct item *item = &items[index];
		ck_assert(TABLE_FIND(&table, key, struct item, entry) ==
			  (item->is_in ? item : NULL));
		if (item->is_in)
			table_remove(&table, &item->entry);
		else
			table_insert(&table, &item->entry, key);
		item->is_in = !item->is_in;
	}
	TABLE_FOR_EACH (item, &table, struct item, entry) {
		ck_assert(item->is_in);
		item->is_in = false;
		table_remove(&table, &item->entry);
	}
	for (size_t i = 0; i < ITEM_COUNT; i++)
		ck_assert(!items[i].is_in);
	table_destroy(&table);
}
END_TEST

START_TEST(block_sets_hold_their_range)
{
	for (int round = 0; round < ITEM_COUNT; round++) {
		uint32_t first = (uint32_t)(random_number() % OBJECT_BLOCKS);
		uint32_t count = (uint32_t)(random_number() % (OBJECT_BLOCKS - first + 1));
		struct block_set set = block_set_range(first, count);
		struct block_set copy = {{0}};
		uint8_t bytes[BLOCK_SET_ENCODED_BYTES_MAX];
		struct writer writer = writer_fixed(bytes, sizeof(bytes));

		BLOCK_SET_FOR_EACH (block, &set)
			block_set_add(&copy, block);
		ck_assert(block_set_count(&copy) == count &&
			  block_set_next(&copy, 0) == (count > 0 ? first : OBJECT_BLOCKS) &&
			  block_set_next(&copy, first + count) == OBJECT_BLOCKS);
		put_block_set(&writer, &set);
		struct reader reader = reader_of(bytes, writer.size_bytes);
		get_block_set(&reader, &copy);
		ck_assert(reader_is_done(&reader) && memcmp(&copy, &set, sizeof(set)) == 0);

		uint32_t index = (uint32_t)(random_number() % OBJECT_INDEX_LIMIT);
		ck_assert(object_index_at(object_group(index), object_page(index),
					  object_slot(index)) == index);
	}
}
END_TEST

static bool survives_encoding(const struct change *change)
{
	uint8_t bytes[CHANGE_ENCODED_BYTES_MAX];
	struct writer writer = writer_fixed(bytes, sizeof(bytes));
	struct version chunk_versions[OBJECT_CHUNKS];
	struct change copy;

	put_change(&writer, change);
	struct reader reader = reader_of(bytes, writer.size_bytes);
	get_change(&reader, &copy, chunk_versions);
	return reader_is_done(&reader) && version_equal(copy.version, change->version) &&
	       memcmp(&copy.written, &change->written, sizeof(copy.written)) == 0;
}

START_TEST(only_valid_changes_are_decoded)
{
	const struct change good = {.kind = CHANGE_WRITE,
				    .object = {1, 5},
				    .follows = {1, 1},
				    .version = {1, 2},
				    .written = block_set_range(3, 40),
				    .zeroed = block_set_range(43, 2)};
	struct change bad[] = {good, good, good, good, good, good};

	ck_assert(survives_encoding(&good));
	bad[0].object.layer = 0;
	bad[1].object.index = OBJECT_INDEX_LIMIT;
	bad[2].version = good.follows;
	bad[3].zeroed = block_set_range(42, 2);
	bad[4].kind = CHANGE_REPAIR;
	bad[5].kind = 9;
	for (size_t i = 0; i < ARRAY_COUNT(bad); i++)
		ck_assert_msg(!survives_encoding(&bad[i]), "change %zu", i);
}
END_TEST

START_TEST(a_record_notices_damage_to_its_key_or_value)
{
	uint8_t bytes[64];
	struct writer writer = writer_fixed(bytes, sizeof(bytes));
	struct record_key key = {2, {1, 2}};
	struct record record;

	records_put(&writer, &key, "value", 5);
	records_delete(&writer, &key);
	static const size_t flips[] = {sizeof(bytes) - 1, 1, 7, 15};
	for (size_t i = 0; i < ARRAY_COUNT(flips); i++) {
		struct reader reader = reader_of(bytes, writer.size_bytes);
		bytes[flips[i]] = (uint8_t)(i == 0 ? 0 : ~bytes[flips[i]]);
		ck_assert(records_next(&reader, &record) && record.damaged == (i > 0));
		ck_assert(records_next(&reader, &record) && record.deleted);
		ck_assert(!records_next(&reader, &record));
		bytes[flips[i]] = (uint8_t)~bytes[flips[i]];
	}
}
END_TEST

START_TEST(the_key_after_another_is_the_next)
{
	struct record_key key = {1, {5}};
	struct record_key after = record_key_after(key);

	ck_assert_int_lt(record_key_compare(&key, &after), 0);
	ck_assert_int_eq(record_key_compare(&after, &(struct record_key){2, {5, 0}}), 0);
	while (key.size_bytes < RECORD_KEY_BYTES_MAX)
		record_key_add(&key, 1, UINT8_MAX);
	after = record_key_after(key);
	ck_assert_int_eq(record_key_compare(&after, &(struct record_key){1, {6}}), 0);
}
END_TEST

START_TEST(errors_gain_context_and_stay_bounded)
{
	struct error error;

	ck_assert_int_eq(error_set(&error, STATUS_FULL, "%s", "cause"), STATUS_FULL);
	ck_assert_int_eq(error_prefix(&error, "disk %d", 1), STATUS_FULL);
	ck_assert_str_eq(error.message, "disk 1: cause");
	for (int i = 0; i < ITEM_COUNT; i++)
		error_prefix(&error, "more");
	ck_assert_uint_eq(strlen(error.message), ERROR_MESSAGE_BYTES - 1);
	for (int status = 0; status <= STATUS_COUNT; status++)
		ck_assert_ptr_nonnull(status_text((enum status)status));
}
END_TEST

const char *unit_add_tests(TCase *tests)
{
	io_fixture_add(tests);
	tcase_add_test(tests, checksums_and_hashes_match_published_values);
	tcase_add_test(tests, arithmetic_holds_at_the_edges);
	tcase_add_test(tests, fields_are_big_endian_and_come_back);
	tcase_add_test(tests, a_reader_never_leaves_its_bytes);
	tcase_add_test(tests, buffers_are_aligned_and_counted);
	tcase_add_test(tests, destroying_a_heap_frees_what_is_left);
	tcase_add_test(tests, lists_keep_their_order);
	tcase_add_test(tests, a_table_agrees_with_an_array);
	tcase_add_test(tests, block_sets_hold_their_range);
	tcase_add_test(tests, only_valid_changes_are_decoded);
	tcase_add_test(tests, a_record_notices_damage_to_its_key_or_value);
	tcase_add_test(tests, the_key_after_another_is_the_next);
	tcase_add_test(tests, errors_gain_context_and_stay_bounded);
	return "base";
}
