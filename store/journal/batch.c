#include "journal/batch.h"

#include "base/checksum.h"

#define BATCH_MAGIC 0x73646a62U /* "sdjb" */
#define BATCH_VERSION 1         /* a later one comes with a later label, which is refused by name */
#define CHECKSUM_AT (BATCH_HEADER_BYTES - 4)

uint64_t batch_blocks_offset_bytes(const struct batch_header *header)
{
	return round_up((uint64_t)BATCH_HEADER_BYTES + header->record_bytes, BLOCK_BYTES);
}

uint64_t batch_size_bytes(const struct batch_header *header)
{
	return batch_blocks_offset_bytes(header) + (uint64_t)header->block_count * BLOCK_BYTES;
}

struct journal_mark batch_mark(const struct batch_header *header)
{
	return (struct journal_mark){.start_position = header->position,
				     .end_position = header->position + batch_size_bytes(header),
				     .checksum = header->checksum};
}

void batch_count(struct batch_header *header, const struct journal_append *append)
{
	header->record_bytes += BATCH_RECORD_HEAD_BYTES + (uint32_t)append->size_bytes;
	header->block_count += append->block_count;
}

static uint32_t body_checksum(const struct batch_header *header, const uint8_t *bytes)
{
	return checksum(0, bytes + BATCH_HEADER_BYTES,
			batch_size_bytes(header) - BATCH_HEADER_BYTES);
}

static void encode_header(struct batch_header *header, uint8_t *bytes)
{
	struct writer writer = writer_fixed(bytes, BATCH_HEADER_BYTES);
	put_u32(&writer, BATCH_MAGIC);
	put_u16(&writer, BATCH_VERSION);
	put_uuid(&writer, header->journal);
	put_u64(&writer, header->nonce);
	put_u64(&writer, header->position);
	put_u64(&writer, header->synced_position);
	put_u32(&writer, header->previous_checksum);
	put_u32(&writer, header->record_bytes);
	put_u32(&writer, header->block_count);
	put_u32(&writer, header->body_checksum);
	ASSERT(writer.size_bytes == CHECKSUM_AT);
	header->checksum = checksum(0, bytes, CHECKSUM_AT);
	put_u32(&writer, header->checksum);
}

void batch_encode(struct batch_header *header, struct list *appends, uint64_t offset_bytes,
		  uint8_t *bytes)
{
	uint64_t blocks_at = batch_blocks_offset_bytes(header);
	struct writer records = writer_fixed(bytes + BATCH_HEADER_BYTES, header->record_bytes);
	struct writer blocks =
		writer_fixed(bytes + blocks_at, batch_size_bytes(header) - blocks_at);

	memset(bytes, 0, blocks_at);
	LIST_FOR_EACH (append, appends, struct journal_append, link) {
		put_u16(&records, (uint16_t)append->size_bytes);
		put_u16(&records, (uint16_t)append->block_count);
		put_bytes(&records, append->bytes, append->size_bytes);
		append->blocks_offset_bytes = offset_bytes + blocks_at + blocks.size_bytes;
		for (uint32_t i = 0; i < append->block_count; i++)
			put_bytes(&blocks, append->blocks[i], BLOCK_BYTES);
	}
	header->body_checksum = body_checksum(header, bytes);
	encode_header(header, bytes);
}

bool batch_decode_header(const uint8_t *block, struct uuid journal, struct batch_header *header)
{
	struct reader reader = reader_of(block, BATCH_HEADER_BYTES);
	if (get_u32(&reader) != BATCH_MAGIC || get_u16(&reader) != BATCH_VERSION)
		return false;
	header->journal = get_uuid(&reader);
	header->nonce = get_u64(&reader);
	header->position = get_u64(&reader);
	header->synced_position = get_u64(&reader);
	header->previous_checksum = get_u32(&reader);
	header->record_bytes = get_u32(&reader);
	header->block_count = get_u32(&reader);
	header->body_checksum = get_u32(&reader);
	header->checksum = get_u32(&reader);
	return uuid_equal(header->journal, journal) &&
	       header->checksum == checksum(0, block, CHECKSUM_AT);
}

bool batch_body_is_whole(const struct batch_header *header, const uint8_t *bytes)
{
	return header->body_checksum == body_checksum(header, bytes);
}

struct batch_reader batch_reader(const struct batch_header *header, const uint8_t *bytes,
				 uint64_t offset_bytes)
{
	uint64_t blocks_at = batch_blocks_offset_bytes(header);
	return (struct batch_reader){
		.records = reader_of(bytes + BATCH_HEADER_BYTES, header->record_bytes),
		.blocks = reader_of(bytes + blocks_at, batch_size_bytes(header) - blocks_at),
		.blocks_offset_bytes = offset_bytes + blocks_at,
	};
}

bool batch_next_record(struct batch_reader *reader, struct journal_record *record)
{
	if (reader->records.left_bytes == 0)
		return false;
	size_t size_bytes = get_u16(&reader->records);
	record->block_count = get_u16(&reader->records);
	record->bytes = reader_of(reader_take(&reader->records, size_bytes), size_bytes);

	size_t blocks_bytes = (size_t)record->block_count * BLOCK_BYTES;
	record->blocks = reader_take(&reader->blocks, blocks_bytes);
	record->blocks_offset_bytes = reader->blocks_offset_bytes;
	reader->blocks_offset_bytes += blocks_bytes;
	return !reader->records.failed && !reader->blocks.failed;
}

bool batch_reader_is_done(const struct batch_reader *reader)
{
	return reader_is_done(&reader->records) && reader_is_done(&reader->blocks);
}
