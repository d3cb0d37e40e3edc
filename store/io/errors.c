#include "io/errors.h"

#include <string.h>

static enum status status_of_errno(int error_number)
{
	switch (error_number) {
	case ENOENT:
		return STATUS_MISSING;
	case ENOSPC:
	case EDQUOT:
		return STATUS_FULL;
	default:
		return STATUS_FAILED;
	}
}

static const char *remedy_for_errno(int error_number)
{
	switch (error_number) {
	case EACCES:
	case EPERM:
		return ". Check its owner and mode, or run as root";
	case ENOSPC:
	case EDQUOT:
		return ". Free some space there";
	case EIO:
	case EROFS:
		return ". Check the disk and the kernel's log";
	default:
		return "";
	}
}

void error_format_errno(struct error *error, int error_number, const char *action,
			const char *object)
{
	error_format(error, status_of_errno(error_number), "cannot %s %s: %s%s", action, object,
		     strerror(error_number), remedy_for_errno(error_number));
}
