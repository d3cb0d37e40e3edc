#include "node/watermark.h"

#include "base/checksum.h"
#include "base/object.h"
#include "base/text.h"

#include <stdio.h>

#define MAGIC "SDSTMARK"
#define MAGIC_BYTES 8
#define FORMAT_VERSION 1
#define ENCODED_BYTES 46
#define FILE_PATH_BYTES (PATH_BYTES + 16)

struct watermark {
	struct io *io;
	struct io_file *file;
	struct uuid disk;
	struct slice block;
	struct watermark_level wanted;
	struct watermark_level written;
	bool is_writing;
	struct io_file_request write;
	struct io_task close_task;
	void (*closed)(void *context);
	void *context;
};

static void encode(uint8_t *bytes, struct uuid disk, struct watermark_level level)
{
	struct writer writer = writer_fixed(bytes, ENCODED_BYTES);
	put_bytes(&writer, MAGIC, MAGIC_BYTES);
	put_u16(&writer, FORMAT_VERSION);
	put_uuid(&writer, disk);
	put_u64(&writer, level.epoch);
	put_u64(&writer, level.index);
	put_u32(&writer, checksum(0, bytes, writer.size_bytes));
}

static struct watermark_level decode(const uint8_t *bytes, struct uuid disk)
{
	const uint8_t *numbers = bytes + MAGIC_BYTES + 2 + sizeof(disk);
	struct watermark_level level = {load_be(numbers, 8), load_be(numbers + 8, 8)};
	uint8_t expected[ENCODED_BYTES];
	encode(expected, disk, level);
	return memcmp(bytes, expected, ENCODED_BYTES) == 0 ? level : (struct watermark_level){0};
}

static enum status open_file(struct io *io, const char *folder, bool create, struct io_file **file,
			     struct error *error)
{
	char path[FILE_PATH_BYTES];
	snprintf(path, sizeof(path), "%s/watermark", folder);
	return io_file_open(io, path, (struct io_file_options){.create = create}, file, error);
}

struct watermark_level watermark_read(struct io *io, const char *folder, struct uuid disk)
{
	struct watermark_level level = {0};
	struct io_file *file;
	struct error ignored;
	if (open_file(io, folder, false, &file, &ignored) != STATUS_OK)
		return level;
	struct slice block = slice_new(io_heap(io), BLOCK_BYTES);
	struct io_file_request read = {.action = IO_FILE_READ,
				       .single = {block.bytes, BLOCK_BYTES}};
	if (io_file_size_bytes(file) >= BLOCK_BYTES && io_file_run(file, &read) == 0)
		level = decode(block.bytes, disk);
	slice_release(&block);
	io_file_close(file);
	return level;
}

struct watermark *watermark_open(struct io *io, const char *folder, struct uuid disk)
{
	struct io_file *file = NULL;
	struct error error;
	if (open_file(io, folder, true, &file, &error) != STATUS_OK ||
	    io_file_allocate(file, BLOCK_BYTES, &error) != STATUS_OK) {
		io_log(io, IO_LOG_WARNING, "disk %s runs without its watermark: %s", folder,
		       error.message);
		io_file_close(file);
		return NULL;
	}
	struct watermark *watermark = HEAP_NEW(io_heap(io), struct watermark);
	*watermark = (struct watermark){
		.io = io, .file = file, .disk = disk, .block = slice_new(io_heap(io), BLOCK_BYTES)};
	memset(watermark->block.bytes, 0, BLOCK_BYTES);
	return watermark;
}

static void finish_closing(struct io_task *task)
{
	struct watermark *watermark = CONTAINER_OF(task, struct watermark, close_task);
	void (*closed)(void *context) = watermark->closed;
	void *context = watermark->context;
	io_file_close(watermark->file);
	slice_release(&watermark->block);
	heap_free(io_heap(watermark->io), watermark);
	closed(context);
}

static void step(struct watermark *watermark);

/* After a failure the old level stays, or none: the engine is the judge of the disk. */
static void written(struct io_file_request *write)
{
	struct watermark *watermark = CONTAINER_OF(write, struct watermark, write);
	watermark->is_writing = false;
	step(watermark);
}

static void step(struct watermark *watermark)
{
	if (watermark->is_writing)
		return;
	if (watermark_is_below(watermark->written, watermark->wanted)) {
		watermark->written = watermark->wanted;
		watermark->is_writing = true;
		encode(watermark->block.bytes, watermark->disk, watermark->wanted);
		watermark->write = (struct io_file_request){
			.action = IO_FILE_WRITE, .single = {watermark->block.bytes, BLOCK_BYTES}};
		io_file_submit(watermark->file, &watermark->write, written);
	} else if (watermark->closed != NULL) {
		io_defer(watermark->io, &watermark->close_task, finish_closing);
	}
}

void watermark_raise(struct watermark *watermark, struct watermark_level level)
{
	watermark->wanted = level;
	step(watermark);
}

void watermark_close(struct watermark *watermark, void (*closed)(void *context), void *context)
{
	watermark->closed = closed;
	watermark->context = context;
	step(watermark);
}
