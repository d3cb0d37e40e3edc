/* Errnos in words for the operator. */
#pragma once

#include "base/status.h"

#include <errno.h>

/* Fills `error` with "cannot ACTION OBJECT: cause", under the status that suits the errno. */
void error_format_errno(struct error *error, int error_number, const char *action,
			const char *object);

/* For the errno of the call that has just failed. Yields the status, which is never STATUS_OK. */
static inline enum status error_from_errno(struct error *error, const char *action,
					   const char *object)
{
	error_format_errno(error, errno, action, object);
	return error->status == STATUS_OK ? STATUS_FAILED : error->status;
}
