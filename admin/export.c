/* volume export: to a file, a device or a pipe. */
#include "admin/draft.h"
#include "admin/transfer.h"
#include "io/errors.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Zeros that take time are written in steps, so that the progress line moves. */
#define ZEROS_STEP_BYTES (64 * MIB)
#define WRITE_BEHIND_BYTES (8 * MIB)
/* Parts go to the thread together: on a busy host, waking it takes longer than writing one. */
#define BATCH_PART_COUNT 8

/* They differ in what becomes of zeros. */
enum sink_kind {
	SINK_SPARSE, /* a file with nothing past its offset: they are skipped */
	SINK_DEVICE, /* the kernel writes them */
	SINK_STREAM
};

/* Zeros, and then some bytes of the volume. */
struct part {
	uint64_t zeros_bytes;
	struct slice data;
};

struct sink {
	const char *path;
	int fd;
	enum sink_kind kind;
	bool is_draft;
	struct draft draft;

	/* For the thread. */
	struct part parts[BATCH_PART_COUNT];
	size_t part_count;
	uint64_t data_bytes;   /* so far */
	uint64_t behind_bytes; /* of those, the ones that are on their way to the disk */
};

static int write_all(int fd, const uint8_t *bytes, size_t size_bytes)
{
	for (size_t done_bytes = 0; done_bytes < size_bytes;) {
		ssize_t result = write(fd, bytes + done_bytes, size_bytes - done_bytes);
		if (result > 0)
			done_bytes += (size_t)result;
		else if (result == 0)
			return ENOSPC;
		else if (!should_try_again(fd, POLLOUT))
			return errno;
	}
	return 0;
}

static int put_zeros(const struct sink *sink, uint64_t size_bytes)
{
	static const uint8_t zeros[64 * KIB];
	int error_number = 0;

	if (size_bytes == 0)
		return 0;
	if (sink->kind == SINK_SPARSE ||
	    (sink->kind == SINK_DEVICE && size_bytes >= TRANSFER_STEP_BYTES &&
	     ioctl(sink->fd, BLKZEROOUT,
		   (uint64_t[]){(uint64_t)lseek(sink->fd, 0, SEEK_CUR), size_bytes}) == 0)) {
		if (lseek(sink->fd, (off_t)size_bytes, SEEK_CUR) >= 0)
			return 0;
		return errno == EINVAL ? EFBIG : errno;
	}
	for (uint64_t done = 0; done < size_bytes && error_number == 0; done += sizeof(zeros))
		error_number =
			write_all(sink->fd, zeros, min_u64(sizeof(zeros), size_bytes - done));
	return error_number;
}

/* Starts writing what is dirty and drops what is clean. So the disk works while the volume is read,
 * the last sync is short, and the image does not push the host's own data out of the page cache. */
static void write_behind(struct sink *sink)
{
	if (sink->data_bytes - sink->behind_bytes < WRITE_BEHIND_BYTES)
		return;
	sink->behind_bytes = sink->data_bytes;
	posix_fadvise(sink->fd, 0, 0, POSIX_FADV_DONTNEED);
}

static int put_part(struct sink *sink, const struct part *part)
{
	int error_number = put_zeros(sink, part->zeros_bytes);

	for (size_t done = 0, run_bytes; done < part->data.size_bytes && error_number == 0;
	     done += run_bytes) {
		const uint8_t *bytes = part->data.bytes + done;
		bool is_zero;

		run_bytes = block_run_bytes(bytes, part->data.size_bytes - done, &is_zero);
		error_number = is_zero ? put_zeros(sink, run_bytes)
				       : write_all(sink->fd, bytes, run_bytes);
		sink->data_bytes += is_zero ? 0 : run_bytes;
	}
	return error_number;
}

static int put_batch(void *context)
{
	struct sink *sink = context;
	int error_number = 0;

	for (size_t i = 0; i < sink->part_count && error_number == 0; i++)
		error_number = put_part(sink, &sink->parts[i]);
	write_behind(sink);
	return error_number;
}

static int put_end(void *context)
{
	const struct sink *sink = context;

	/* Only now does a file that the shell opened get its full length. */
	if (sink->kind == SINK_SPARSE && ftruncate(sink->fd, lseek(sink->fd, 0, SEEK_CUR)) != 0)
		return errno;
	/* A power cut must not undo an export that was reported. A pipe has nothing to sync. */
	return fsync(sink->fd) == 0 || (sink->kind == SINK_STREAM && errno == EINVAL) ? 0 : errno;
}

static void flush(struct transfer *transfer, struct sink *sink)
{
	if (sink->part_count > 0)
		transfer_block(transfer, put_batch, sink, "write", sink->path);
	sink->part_count = 0;
	transfer->data_bytes = sink->data_bytes;
}

/* `data` stays valid until the next flush(). */
static void put(struct transfer *transfer, struct sink *sink, uint64_t offset_bytes,
		struct slice data)
{
	uint64_t step_bytes = sink->kind == SINK_SPARSE ? UINT64_MAX : ZEROS_STEP_BYTES;

	while (transfer_is_ok(transfer) && offset_bytes - transfer->done_bytes > step_bytes) {
		sink->parts[sink->part_count++] = (struct part){.zeros_bytes = step_bytes};
		flush(transfer, sink);
		transfer->done_bytes += step_bytes;
	}
	sink->parts[sink->part_count++] = (struct part){offset_bytes - transfer->done_bytes, data};
	transfer->done_bytes = offset_bytes + data.size_bytes;
}

static void put_oldest_reads(struct transfer *transfer, struct sink *sink)
{
	while (sink->part_count < BATCH_PART_COUNT && transfer_queued_count(transfer) > 0) {
		const struct client_request *read = transfer_retire(transfer);
		if (read == NULL)
			break;
		put(transfer, sink, read->offset_bytes, read->data);
	}
	flush(transfer, sink);
}

static void copy(struct transfer *transfer, struct sink *sink)
{
	struct range unread = {0, transfer->volume_bytes};

	while (transfer_is_ok(transfer) &&
	       (unread.first < unread.end || transfer_queued_count(transfer) > 0)) {
		if (unread.first < unread.end && transfer_queued_count(transfer) < TRANSFER_DEPTH) {
			struct range data =
				transfer_find_data(transfer, unread, TRANSFER_STEP_BYTES);
			if (data.first < data.end)
				transfer_submit(transfer, REQUEST_READ, data, NULL);
			unread.first = data.end;
		} else {
			put_oldest_reads(transfer, sink);
		}
	}
	put(transfer, sink, transfer->volume_bytes, (struct slice){0});
	flush(transfer, sink);
	transfer_block(transfer, put_end, sink, "write", sink->path);
}

static enum status check_device(struct admin *admin, const struct sink *sink, uint64_t size_bytes)
{
	char warning[ERROR_MESSAGE_BYTES];
	uint64_t device_bytes = 0;

	ioctl(sink->fd, BLKGETSIZE64, &device_bytes);
	if (device_bytes < size_bytes)
		return error_set(
			&admin->error, STATUS_FULL,
			"device %s holds %s, less than the volume's %s. Nothing was written",
			sink->path, size_text(device_bytes).text, size_text(size_bytes).text);
	if (admin->options[OPTION_YES] != NULL || !terminal_is_attended())
		return STATUS_OK;
	snprintf(warning, sizeof(warning), "This overwrites the first %s of device %s.",
		 size_text(size_bytes).text, sink->path);
	return terminal_confirm(warning, &admin->error);
}

/* A slip of the keyboard must not replace a running daemon's data file. */
static enum status check_replaceable(const char *path, struct error *error)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	if (fd < 0)
		return errno == ENOENT ? STATUS_OK : error_from_errno(error, "write", path);

	bool is_locked = flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
	close(fd);
	if (is_locked)
		return error_set(error, STATUS_BUSY,
				 "%s is in use by another program. Choose another name", path);
	return STATUS_OK;
}

static enum status open_file(struct admin *admin, struct sink *sink, uint64_t size_bytes)
{
	if (check_replaceable(sink->path, &admin->error) != STATUS_OK)
		return admin->error.status;
	sink->is_draft = true;
	if (draft_open(admin->io, &sink->draft, sink->path, &admin->error) != STATUS_OK)
		return admin->error.status;
	sink->fd = sink->draft.fd;
	sink->kind = SINK_SPARSE;

	/* Better to learn now than hours later. */
	if (ftruncate(sink->fd, (off_t)size_bytes) == 0 && ftruncate(sink->fd, 0) == 0)
		return STATUS_OK;
	if (errno != EFBIG && errno != EINVAL)
		return error_from_errno(&admin->error, "write", sink->path);
	return error_set(
		&admin->error, STATUS_FAILED,
		"cannot create %s: no file there may be as large as %s (ext4 stops short of 16 "
		"TiB). Export to XFS or btrfs, to a device, or to a pipe",
		sink->path, size_text(size_bytes).text);
}

static enum status sink_open(struct admin *admin, struct sink *sink, uint64_t size_bytes)
{
	struct stat status;

	if (sink->fd < 0) {
		if (stat(sink->path, &status) != 0 || S_ISREG(status.st_mode))
			return open_file(admin, sink, size_bytes);
		/* O_EXCL refuses a device that is mounted, or is a daemon's. */
		sink->fd = open(sink->path,
				O_WRONLY | O_CLOEXEC | (S_ISBLK(status.st_mode) ? O_EXCL : 0));
	}
	if (sink->fd < 0 || fstat(sink->fd, &status) != 0)
		return error_from_errno(&admin->error, "write", sink->path);
	if (isatty(sink->fd))
		return error_set(&admin->error, STATUS_INVALID,
				 "%s is a terminal. Name a file, or redirect the output",
				 sink->path);

	bool is_past_end = S_ISREG(status.st_mode) && (fcntl(sink->fd, F_GETFL) & O_APPEND) == 0 &&
			   lseek(sink->fd, 0, SEEK_CUR) >= status.st_size;
	sink->kind = is_past_end               ? SINK_SPARSE
		     : S_ISBLK(status.st_mode) ? SINK_DEVICE
					       : SINK_STREAM;
	return sink->kind == SINK_DEVICE ? check_device(admin, sink, size_bytes) : STATUS_OK;
}

static enum status export_to(struct admin *admin, struct sink *sink)
{
	uint64_t size_bytes = number_of(admin->document, "size");
	struct transfer transfer;

	if (sink_open(admin, sink, size_bytes) != STATUS_OK)
		return admin->error.status;
	if (number_of(admin->document, "sessions") > 0)
		note("volume %s is in use. If it is written meanwhile, the image shows no single "
		     "moment",
		     admin->operands[0]);

	transfer_begin(&transfer, admin, admin->operands[0]);
	transfer.volume_bytes = size_bytes;
	transfer.total_bytes = size_bytes;
	copy(&transfer, sink);
	enum status status = transfer_end(&transfer);
	if (status != STATUS_OK)
		return error_set(&admin->error, status, "%s. %s %s", admin->error.message,
				 sink->is_draft ? "Nothing was saved as"
						: "Only a part of the image went to",
				 sink->path);

	json_decref(admin->document);
	admin->document = transfer_document(&transfer, "Exported", "of");
	return sink->is_draft ? draft_publish(&sink->draft, true, &admin->error) : STATUS_OK;
}

enum status run_export(struct admin *admin)
{
	const char *path = admin->operands[1];
	bool is_stdout = strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;

	if (is_stdout && admin->options[OPTION_JSON] != NULL)
		return error_set(
			&admin->error, STATUS_INVALID,
			"the image and --json cannot share stdout. Name a file, or drop --json");
	if (name_check("volume", admin->operands[0], &admin->error) != STATUS_OK ||
	    admin_ask_volume(admin, admin->operands[0]) != STATUS_OK)
		return admin->error.status;

	struct sink sink = {.path = is_stdout ? "stdout" : path,
			    .fd = is_stdout ? STDOUT_FILENO : -1};
	enum status status = export_to(admin, &sink);
	if (sink.is_draft)
		draft_close(&sink.draft);
	else if (!is_stdout && sink.fd >= 0)
		close(sink.fd);
	if (is_stdout) {
		json_decref(admin->document);
		admin->document = NULL;
	}
	return status;
}
