/* A new file that gets its name only once it is whole and durable.
 *
 * Promise: however the program ends, the name has either what it had before or the whole new file.
 *          Only where the filesystem lacks O_TMPFILE can a kill leave a NAME.partial-XXXXXXXX.
 */
#pragma once

#include "io/path.h"

struct draft {
	int fd;
	struct path path;
	struct path partial_path;
	bool has_partial_path;
};

/* For this user alone. A symbolic link at `path` is followed. */
enum status draft_open(struct io *io, struct draft *draft, const char *path, struct error *error);
/* Without `may_replace`, STATUS_EXISTS if the name is taken. */
enum status draft_publish(struct draft *draft, bool may_replace, struct error *error);
/* Also after draft_publish(), or a failed draft_open(). */
void draft_close(struct draft *draft);
