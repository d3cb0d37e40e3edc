/* A packed run of keys and values: what goes into a metadata database and what comes out.
 *
 * LMDB has no checksums, so each stored value ends with a CRC32C of its key and contents.
 * records_put() adds it and records_next() checks it; the database itself uses the raw forms.
 */
#pragma once

#include "base/codec.h"

#define RECORD_KEY_BYTES_MAX 32

struct record_key {
	uint8_t size_bytes;
	uint8_t bytes[RECORD_KEY_BYTES_MAX];
};

struct record {
	struct record_key key;
	struct reader value;
	bool deleted; /* only in a commit */
	bool damaged; /* the value failed its checksum, and is left empty */
};

/* Appends a big-endian field to a key. */
void record_key_add(struct record_key *key, size_t size_bytes, uint64_t value);
/* The lowest key above `key`, from which a scan that was cut short goes on. */
struct record_key record_key_after(struct record_key key);
/* Byte order, with a prefix before its extensions. */
int record_key_compare(const struct record_key *a, const struct record_key *b);

void records_put(struct writer *records, const struct record_key *key, const void *value,
		 size_t size_bytes);
void records_delete(struct writer *records, const struct record_key *key);
/* False at the end. */
bool records_next(struct reader *records, struct record *record);

/* The room that a raw record takes. */
size_t records_raw_bytes(size_t key_bytes, size_t value_bytes);
void records_put_raw(struct writer *records, const struct record_key *key, const void *value,
		     size_t size_bytes);
bool records_next_raw(struct reader *records, struct record *record);
