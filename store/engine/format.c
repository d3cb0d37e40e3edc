/* Formatting a disk, and giving one a new journal. */
#include "engine/disk.h"

#include "journal/label.h"

#define JOURNAL_DEFAULT_BYTES (128 * MIB)
/* A device is scanned whole at each start, so more than this has to be asked for. */
#define JOURNAL_DEVICE_BYTES_MAX (4 * GIB)

/* Opens what is at `path`, if anything, and refuses it unless it is blank or already this disk's.
 * Only a device may hold stray bytes: in a file they are somebody's. A power cut may have torn the
 * label of an earlier attempt. */
static enum status claim(struct disk *disk, const char *path, enum label_kind kind,
			 struct io_file **file, struct error *error)
{
	struct label label;
	enum status status = disk_open_file(disk, path, false, file, error);
	if (status != STATUS_OK)
		return status == STATUS_MISSING ? STATUS_OK : status;

	status = label_read(disk->io, *file, &label, error);
	if (status == STATUS_OK) {
		if (label.kind == kind && uuid_equal(label.disk, disk->super.identity.disk))
			return STATUS_OK;
		error_format(error, STATUS_EXISTS, "it holds the %s of another sdstore disk (%s)",
			     label.kind == LABEL_DATA ? "data" : "journal",
			     uuid_text(label.disk).text);
	} else if (status == STATUS_MISSING || status == STATUS_INVALID ||
		   (status == STATUS_CORRUPT && disk->is_known)) {
		struct error signature;
		if (io_file_check_unclaimed(*file, &signature) != STATUS_OK)
			*error = signature;
		else if (status != STATUS_INVALID || io_path_kind(disk->io, path) == IO_PATH_DEVICE)
			return STATUS_OK;
	}
	return error_set(error, STATUS_EXISTS,
			 "%s cannot be used: %s. Nothing was changed. Name another, or wipe it if "
			 "its contents can go",
			 path, error->message);
}

static enum status create_if_missing(struct disk *disk, const char *path, struct io_file **file,
				     struct error *error)
{
	return *file != NULL ? STATUS_OK : disk_open_file(disk, path, true, file, error);
}

/* After claim(). Updates the super record in memory. */
static enum status format_journal(struct disk *disk, const struct engine_options *options,
				  struct error *error)
{
	bool device = io_path_kind(disk->io, disk->journal_path) == IO_PATH_DEVICE;
	if (create_if_missing(disk, disk->journal_path, &disk->journal, error) != STATUS_OK)
		return error->status;

	uint64_t size_bytes = options->journal_bytes;
	if (size_bytes == 0)
		size_bytes = device ? min_u64(io_file_size_bytes(disk->journal),
					      JOURNAL_DEVICE_BYTES_MAX)
				    : min_u64(JOURNAL_DEFAULT_BYTES, disk->super.size_bytes / 4);
	size_bytes = round_down(max_u64(size_bytes, JOURNAL_BYTES_MIN), BLOCK_BYTES);
	if (disk_provide(disk, disk->journal_path, disk->journal, size_bytes, error) != STATUS_OK)
		return error->status;
	if (journal_format(disk->io, disk->journal, disk->super.identity.disk, size_bytes, !device,
			   &disk->super.journal, error) != STATUS_OK)
		return error_prefix(error, "journal %s", disk->journal_path);
	return STATUS_OK;
}

static enum status choose_size(struct disk *disk, const struct engine_options *options,
			       struct error *error)
{
	uint64_t size_bytes = options->size_bytes;
	if (options->device != NULL && disk->data == NULL)
		return error_set(error, STATUS_INVALID, "device %s does not exist. Check its name",
				 options->device);
	if (size_bytes == 0 && disk->data != NULL)
		size_bytes = io_file_size_bytes(disk->data);
	if (size_bytes == 0)
		size_bytes = io_directory_free_bytes(disk->io, disk->path) / 2;
	if (size_bytes < ENGINE_DISK_BYTES_MIN || size_bytes > ENGINE_DISK_BYTES_MAX)
		return error_set(
			error, STATUS_INVALID,
			"it would have %s, and a disk has from %s to %s. Give it another size",
			size_text(size_bytes).text, size_text(ENGINE_DISK_BYTES_MIN).text,
			size_text(ENGINE_DISK_BYTES_MAX).text);
	disk->super.size_bytes = round_down(size_bytes, CHUNK_BYTES);
	return STATUS_OK;
}

static enum status format_data(struct disk *disk, struct error *error)
{
	struct label label = {.kind = LABEL_DATA, .disk = disk->super.identity.disk};

	if (create_if_missing(disk, disk->data_path, &disk->data, error) != STATUS_OK ||
	    disk_provide(disk, disk->data_path, disk->data, disk->super.size_bytes, error) !=
		    STATUS_OK)
		return error->status;
	if (label_write(disk->io, disk->data, &label, error) != STATUS_OK)
		return error_prefix(error, "data %s", disk->data_path);
	return STATUS_OK;
}

/* The disk's identity is stored first, so that a second attempt knows the labels of the first. */
static enum status format(struct disk *disk, const struct engine_options *options,
			  struct engine_identity owner, struct error *error)
{
	enum status status = disk_examine(disk, options, error);
	if (status == STATUS_OK)
		return error_set(error, STATUS_EXISTS, "it is formatted already, as disk %s",
				 uuid_text(disk->super.identity.disk).text);
	if (status != STATUS_MISSING)
		return status;

	owner.disk = disk->is_known ? disk->super.identity.disk : io_new_uuid(disk->io);
	disk->super.identity = owner;
	if (claim(disk, disk->data_path, LABEL_DATA, &disk->data, error) != STATUS_OK ||
	    claim(disk, disk->journal_path, LABEL_JOURNAL, &disk->journal, error) != STATUS_OK ||
	    io_directory_create(disk->io, disk->path, error) != STATUS_OK ||
	    choose_size(disk, options, error) != STATUS_OK ||
	    disk_open_db(disk, true, 0, error) != STATUS_OK ||
	    disk_commit_super(disk, error) != STATUS_OK || format_data(disk, error) != STATUS_OK ||
	    format_journal(disk, options, error) != STATUS_OK)
		return error->status;
	disk->super.formatted = true;
	return disk_commit_super(disk, error);
}

enum status engine_format(struct io *io, const struct engine_options *options, struct uuid cluster,
			  struct uuid node, struct error *error)
{
	struct disk disk;
	disk_locate(&disk, io, options);
	struct engine_identity owner = {.node = node, .cluster = cluster};
	return disk_finish(&disk, format(&disk, options, owner, error), error);
}

enum status engine_reset_journal(struct io *io, const struct engine_options *options,
				 struct error *error)
{
	struct disk disk;
	enum status status = disk_open(&disk, io, options, error);
	if (status == STATUS_OK)
		status = claim(&disk, disk.journal_path, LABEL_JOURNAL, &disk.journal, error);
	if (status == STATUS_OK)
		status = format_journal(&disk, options, error);
	if (status == STATUS_OK)
		status = disk_commit_super(&disk, error);
	return disk_finish(&disk, status, error);
}
