#include "admin/draft.h"

#include "base/text.h"
#include "io/errors.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define DRAFT_MODE (S_IRUSR | S_IWUSR)

static bool can_be_linked(void)
{
	return access("/proc/self/fd", X_OK) == 0;
}

enum status draft_open(struct io *io, struct draft *draft, const char *path, struct error *error)
{
	*draft = (struct draft){.fd = -1};
	if (path[0] == '\0' || path[strlen(path) - 1] == '/')
		return error_set(error, STATUS_INVALID, "\"%s\" is not the name of a file", path);
	if (realpath(path, draft->path.text) == NULL)
		text_copy(draft->path.text, sizeof(draft->path.text), path);

	struct path folder = path_parent(draft->path.text);
	snprintf(draft->partial_path.text, sizeof(draft->partial_path.text), "%.4000s.partial-%.8s",
		 draft->path.text, uuid_text(io_new_uuid(io)).text);
	if (can_be_linked())
		draft->fd = open(folder.text, O_TMPFILE | O_WRONLY | O_CLOEXEC, DRAFT_MODE);
	if (draft->fd < 0) {
		draft->fd = open(draft->partial_path.text, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC,
				 DRAFT_MODE);
		draft->has_partial_path = draft->fd >= 0;
	}
	return draft->fd >= 0 ? STATUS_OK : error_from_errno(error, "create", path);
}

static bool link_as(const struct draft *draft, const char *path)
{
	char self[32];

	if (draft->has_partial_path)
		return link(draft->partial_path.text, path) == 0;
	snprintf(self, sizeof(self), "/proc/self/fd/%d", draft->fd);
	return linkat(AT_FDCWD, self, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

/* The new file stands in for the old one, so it takes its owner and mode as far as it may. */
static bool replace(struct draft *draft)
{
	struct stat old;

	if (stat(draft->path.text, &old) == 0 && fchown(draft->fd, old.st_uid, old.st_gid) == 0)
		fchmod(draft->fd, old.st_mode & ACCESSPERMS);
	if (!draft->has_partial_path && !link_as(draft, draft->partial_path.text))
		return false;
	draft->has_partial_path = rename(draft->partial_path.text, draft->path.text) != 0;
	return !draft->has_partial_path;
}

enum status draft_publish(struct draft *draft, bool may_replace, struct error *error)
{
	const char *path = draft->path.text;

	/* A power cut must not leave the name on a file that lacks some of its contents. */
	if (fsync(draft->fd) != 0)
		return error_from_errno(error, "sync", path);
	if (link_as(draft, path) || (may_replace && replace(draft)))
		return path_sync_parent(path, error);
	if (errno == EEXIST)
		return error_set(error, STATUS_EXISTS, "%s exists already, and was left as it is",
				 path);
	return error_from_errno(error, "create", path);
}

void draft_close(struct draft *draft)
{
	if (draft->has_partial_path)
		unlink(draft->partial_path.text);
	if (draft->fd >= 0)
		close(draft->fd);
}
