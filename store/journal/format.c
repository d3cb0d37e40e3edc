/* Writing a new, empty journal. */
#include "journal/ring.h"

#define FILL_BYTES (1 * MIB)

static int write_at(struct io_file *file, uint64_t offset_bytes, uint8_t *bytes, size_t size_bytes)
{
	struct io_file_request write = {.action = IO_FILE_WRITE,
					.offset_bytes = offset_bytes,
					.single = {bytes, size_bytes}};
	return io_file_run(file, &write);
}

enum status journal_format(struct io *io, struct io_file *file, struct uuid disk,
			   uint64_t size_bytes, bool fill, struct journal_state *state,
			   struct error *error)
{
	size_bytes = round_down(size_bytes, BLOCK_BYTES);
	ASSERT(size_bytes >= JOURNAL_BYTES_MIN && size_bytes <= io_file_size_bytes(file));
	struct buffer *buffer = buffer_new(io_heap(io), FILL_BYTES);
	int error_number = 0;

	memset(buffer->bytes, 0, FILL_BYTES);
	for (uint64_t at = LABEL_BYTES; fill && at < size_bytes && error_number == 0;
	     at += FILL_BYTES)
		error_number =
			write_at(file, at, buffer->bytes, min_u64(FILL_BYTES, size_bytes - at));

	struct batch_header first = {.journal = io_new_uuid(io)};
	struct list no_appends;
	list_init(&no_appends);
	batch_encode(&first, &no_appends, LABEL_BYTES, buffer->bytes);
	if (error_number == 0)
		error_number = write_at(file, LABEL_BYTES, buffer->bytes, batch_size_bytes(&first));
	buffer_release(buffer);
	if (error_number != 0)
		return error_set(error, STATUS_DISK_FAILED, "it cannot be written: %s",
				 strerror(error_number));

	*state = (struct journal_state){.id = first.journal, .tail = batch_mark(&first)};
	struct label label = {.kind = LABEL_JOURNAL,
			      .disk = disk,
			      .journal = state->id,
			      .journal_bytes = size_bytes};
	return label_write(io, file, &label, error);
}
