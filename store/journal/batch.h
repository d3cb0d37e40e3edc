/* The bytes of a batch: a header, the records, zeros up to a block boundary, the records' blocks.
 */
#pragma once

#include "journal/journal.h"

#define BATCH_HEADER_BYTES 66U
#define BATCH_RECORD_HEAD_BYTES 4U

struct batch_header {
	struct uuid journal;
	uint64_t nonce; /* drawn at each open, so a batch from before a crash never chains to a new
			   one */
	uint64_t position;
	uint64_t
		synced_position; /* everything before this was durable when the batch was written */
	uint32_t previous_checksum;
	uint32_t record_bytes;
	uint32_t block_count;
	uint32_t body_checksum;
	uint32_t checksum; /* of the header, and so of the batch */
};

/* Where the blocks begin. */
uint64_t batch_blocks_offset_bytes(const struct batch_header *header);
uint64_t batch_size_bytes(const struct batch_header *header);
struct journal_mark batch_mark(const struct batch_header *header);

/* Counts an append into the header's sizes. */
void batch_count(struct batch_header *header, const struct journal_append *append);
/* Encodes the appends, which the header has counted, and fills in its checksums. Tells each append
 * where its blocks are, given that the batch goes to `offset_bytes`. */
void batch_encode(struct batch_header *header, struct list *appends, uint64_t offset_bytes,
		  uint8_t *bytes);

/* False unless `block` starts with an undamaged header of this journal. */
bool batch_decode_header(const uint8_t *block, struct uuid journal, struct batch_header *header);
bool batch_body_is_whole(const struct batch_header *header, const uint8_t *bytes);

struct batch_reader {
	struct reader records;
	struct reader blocks;
	uint64_t blocks_offset_bytes;
};

struct batch_reader batch_reader(const struct batch_header *header, const uint8_t *bytes,
				 uint64_t offset_bytes);
/* False at the end, or if the records do not add up: batch_reader_is_done() tells which. */
bool batch_next_record(struct batch_reader *reader, struct journal_record *record);
bool batch_reader_is_done(const struct batch_reader *reader);
