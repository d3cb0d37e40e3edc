/* The three files of a disk: finding, opening and recognising them.
 * Context: these block.
 */
#pragma once

#include "base/text.h"
#include "engine/stored.h"
#include "io/db.h"
#include "io/file.h"

#define DISK_PATH_BYTES (PATH_BYTES + 16)

struct disk {
	struct io *io;
	char path[DISK_PATH_BYTES];
	char metadata_path[DISK_PATH_BYTES];
	char data_path[DISK_PATH_BYTES];
	char journal_path[DISK_PATH_BYTES];
	bool direct;
	struct io_db *db;
	struct io_file *data;
	struct io_file *journal;
	bool is_known;      /* it had an identity already when it was examined */
	struct super super; /* as last committed */
};

/* Opens the metadata and the data of a formatted disk. Close it whatever this returns. */
enum status disk_open(struct disk *disk, struct io *io, const struct engine_options *options,
		      struct error *error);
enum status disk_open_journal(struct disk *disk, struct error *error);
/* Says in `error` that it is about the journal, and what the operator can do. */
enum status disk_blame_journal(const struct disk *disk, struct error *error);
/* Grows the data to the size that the options ask for, if that is larger. */
enum status disk_grow(struct disk *disk, const struct engine_options *options, struct error *error);
void disk_close(struct disk *disk);

typedef bool (*disk_record_fn)(void *context, struct record *record);

/* Visits every record of a kind. One that `visit` finds false is damage. */
enum status disk_each_record(struct disk *disk, enum stored_kind kind, disk_record_fn visit,
			     void *context, struct error *error);

/* The steps that format.c shares. */

/* Works out the paths, and opens nothing. */
void disk_locate(struct disk *disk, struct io *io, const struct engine_options *options);
enum status disk_open_file(struct disk *disk, const char *path, bool create, struct io_file **file,
			   struct error *error);
enum status disk_open_db(struct disk *disk, bool create, uint64_t data_bytes, struct error *error);
enum status disk_commit_super(struct disk *disk, struct error *error);
/* Reads the super record. STATUS_MISSING for a disk that is blank or half formatted. */
enum status disk_examine(struct disk *disk, const struct engine_options *options,
			 struct error *error);
/* Closes the disk, and names it in the error if there is one. */
enum status disk_finish(struct disk *disk, enum status status, struct error *error);
enum status disk_provide(struct disk *disk, const char *path, struct io_file *file,
			 uint64_t size_bytes, struct error *error);
