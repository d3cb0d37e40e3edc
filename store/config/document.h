/* Config files as editors save them: UTF-8 or UTF-16, with or without a BOM, with any line ends.
 *
 * Failure: STATUS_INVALID, also for a file that cannot be read. The message names file and line.
 */
#pragma once

#include "base/codec.h"
#include "io/io.h"

#include <jansson.h>

#define DOCUMENT_BYTES_MAX (16 * MIB)
#define DOCUMENT_DEPTH_MAX 32

/* Fills a new writer with the file as UTF-8, without a BOM. The caller releases it. */
enum status document_load_text(struct io *io, const char *path, size_t limit_bytes,
			       struct writer *text, struct error *error);
/* Strict JSON, with an object at the top. The caller drops the reference. */
enum status document_load(struct io *io, const char *path, json_t **root, struct error *error);
