#include "journal/label.h"

#include "base/checksum.h"
#include "base/object.h"

#define LABEL_MAGIC 0x736473746f726500ULL /* "sdstore\0" */
#define LABEL_VERSION 1
/* The checksum ends the first sector in every version, so that damage is not taken for a version.
 */
#define CHECKSUM_AT 508

static enum status decode(const uint8_t *block, struct label *label, struct error *error)
{
	struct reader reader = reader_of(block, CHECKSUM_AT);
	if (bytes_are_zero(block, LABEL_BYTES))
		return error_set(error, STATUS_MISSING, "it is blank");
	if (get_u64(&reader) != LABEL_MAGIC &&
	    !bytes_are_zero(block + SECTOR_BYTES, LABEL_BYTES - SECTOR_BYTES))
		return error_set(error, STATUS_INVALID, "it holds something that is not sdstore's");
	if (load_be(block + CHECKSUM_AT, 4) != checksum(0, block, CHECKSUM_AT))
		return error_set(error, STATUS_CORRUPT, "its label is damaged");

	unsigned version = get_u16(&reader);
	if (version != LABEL_VERSION)
		return error_set(
			error, STATUS_UNSUPPORTED,
			"its label has format version %u, and this sdstored knows only %u; "
			"run the release that wrote it",
			version, LABEL_VERSION);
	label->kind = (enum label_kind)get_u16(&reader);
	label->disk = get_uuid(&reader);
	label->journal = get_uuid(&reader);
	label->journal_bytes = get_u64(&reader);
	return STATUS_OK;
}

enum status label_read(struct io *io, struct io_file *file, struct label *label,
		       struct error *error)
{
	if (io_file_size_bytes(file) < LABEL_BYTES)
		return io_file_size_bytes(file) == 0
			       ? error_set(error, STATUS_MISSING, "it is empty")
			       : error_set(error, STATUS_INVALID,
					   "it is too short to be sdstore's");

	struct buffer *block = buffer_new(io_heap(io), LABEL_BYTES);
	struct io_file_request read = {.action = IO_FILE_READ,
				       .single = {block->bytes, LABEL_BYTES}};
	enum status status =
		io_file_run(file, &read) == 0
			? decode(block->bytes, label, error)
			: error_set(error, STATUS_DISK_FAILED, "its label cannot be read: %s",
				    strerror(read.error_number));
	buffer_release(block);
	return status;
}

enum status label_write(struct io *io, struct io_file *file, const struct label *label,
			struct error *error)
{
	struct buffer *block = buffer_new(io_heap(io), LABEL_BYTES);
	memset(block->bytes, 0, LABEL_BYTES);
	struct writer writer = writer_fixed(block->bytes, CHECKSUM_AT);
	put_u64(&writer, LABEL_MAGIC);
	put_u16(&writer, LABEL_VERSION);
	put_u16(&writer, (uint16_t)label->kind);
	put_uuid(&writer, label->disk);
	put_uuid(&writer, label->journal);
	put_u64(&writer, label->journal_bytes);
	store_be(block->bytes + CHECKSUM_AT, 4, checksum(0, block->bytes, CHECKSUM_AT));

	struct io_file_request write = {.action = IO_FILE_WRITE,
					.single = {block->bytes, LABEL_BYTES}};
	/* A power cut after formatting must not leave metadata that names a blank file. */
	struct io_file_request sync = {.action = IO_FILE_SYNC, .sync = IO_SYNC("label")};
	int error_number = io_file_run(file, &write);
	if (error_number == 0)
		error_number = io_file_run(file, &sync);
	buffer_release(block);
	if (error_number != 0)
		return error_set(error, STATUS_DISK_FAILED, "its label cannot be written: %s",
				 strerror(error_number));
	return STATUS_OK;
}
