#include "base/records.h"

#include "base/checksum.h"

#define DELETED UINT32_MAX /* in place of a value's size */
#define CHECKSUM_BYTES 4

void record_key_add(struct record_key *key, size_t size_bytes, uint64_t value)
{
	ASSERT(key->size_bytes + size_bytes <= RECORD_KEY_BYTES_MAX);
	store_be(key->bytes + key->size_bytes, size_bytes, value);
	key->size_bytes += size_bytes;
}

struct record_key record_key_after(struct record_key key)
{
	if (key.size_bytes < RECORD_KEY_BYTES_MAX) {
		record_key_add(&key, 1, 0);
		return key;
	}
	while (key.size_bytes > 1 && key.bytes[key.size_bytes - 1] == UINT8_MAX)
		key.size_bytes--;
	key.bytes[key.size_bytes - 1]++;
	return key;
}

int record_key_compare(const struct record_key *a, const struct record_key *b)
{
	int order = memcmp(a->bytes, b->bytes, min_u64(a->size_bytes, b->size_bytes));
	return order != 0 ? order : a->size_bytes - b->size_bytes;
}

static uint32_t record_checksum(const struct record_key *key, const void *value, size_t size_bytes)
{
	return checksum(checksum(0, key->bytes, key->size_bytes), value, size_bytes);
}

static void put_head(struct writer *records, const struct record_key *key, uint32_t value_bytes)
{
	put_u8(records, key->size_bytes);
	put_bytes(records, key->bytes, key->size_bytes);
	put_u32(records, value_bytes);
}

size_t records_raw_bytes(size_t key_bytes, size_t value_bytes)
{
	return 1 + key_bytes + 4 + value_bytes;
}

void records_put_raw(struct writer *records, const struct record_key *key, const void *value,
		     size_t size_bytes)
{
	ASSERT(size_bytes < DELETED);
	put_head(records, key, (uint32_t)size_bytes);
	put_bytes(records, value, size_bytes);
}

void records_put(struct writer *records, const struct record_key *key, const void *value,
		 size_t size_bytes)
{
	ASSERT(size_bytes < DELETED - CHECKSUM_BYTES);
	put_head(records, key, (uint32_t)size_bytes + CHECKSUM_BYTES);
	put_bytes(records, value, size_bytes);
	put_u32(records, record_checksum(key, value, size_bytes));
}

void records_delete(struct writer *records, const struct record_key *key)
{
	put_head(records, key, DELETED);
}

bool records_next_raw(struct reader *records, struct record *record)
{
	if (records->left_bytes == 0)
		return false;
	*record = (struct record){.key.size_bytes = get_u8(records)};
	ASSERT(record->key.size_bytes <= RECORD_KEY_BYTES_MAX);
	get_bytes(records, record->key.bytes, record->key.size_bytes);

	uint32_t value_bytes = get_u32(records);
	record->deleted = value_bytes == DELETED;
	if (!record->deleted)
		record->value = reader_of(reader_take(records, value_bytes), value_bytes);
	ASSERT(!records->failed);
	return true;
}

bool records_next(struct reader *records, struct record *record)
{
	if (!records_next_raw(records, record))
		return false;
	if (record->deleted)
		return true;

	struct reader *value = &record->value;
	size_t size_bytes = subtract_or_zero(value->left_bytes, CHECKSUM_BYTES);
	record->damaged = value->left_bytes < CHECKSUM_BYTES ||
			  load_be(value->bytes + size_bytes, CHECKSUM_BYTES) !=
				  record_checksum(&record->key, value->bytes, size_bytes);
	*value = record->damaged ? (struct reader){.failed = true}
				 : reader_of(value->bytes, size_bytes);
	return true;
}
