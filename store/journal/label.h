/* The label in the first block of a data file, a journal or a device: what it is, and whose.
 *
 * Context: these block.
 */
#pragma once

#include "io/file.h"

#define LABEL_BYTES 4096U

enum label_kind {
	LABEL_DATA = 1,
	LABEL_JOURNAL = 2
};

struct label {
	enum label_kind kind;
	struct uuid disk;
	struct uuid journal;    /* zero on data */
	uint64_t journal_bytes; /* likewise */
};

/* STATUS_MISSING for zeros or a file too short to have a label, STATUS_INVALID for other contents,
 * STATUS_CORRUPT for a damaged or torn label, STATUS_DISK_FAILED if it cannot be read,
 * STATUS_UNSUPPORTED for an unknown version. */
enum status label_read(struct io *io, struct io_file *file, struct label *label,
		       struct error *error);
/* Durably, and with it everything written to the file before. */
enum status label_write(struct io *io, struct io_file *file, const struct label *label,
			struct error *error);
