/* Edits of the current sets, which only the owner asks the catalog for: dropping a failed copy that
 * I/O waits on (R2, R3), adding a newcomer that is ready (R6), and trimming a surplus copy.
 *
 * Promise: a family has one proposal at a time, for all the groups that need one then. From the
 *          moment it is made until its outcome is known, group->edit shows it.
 * Context: the event loop only.
 */
#pragma once

#include "replicate/family.h"

void sets_review(struct family *family);
/* For a family whose term is over: forgets its proposal and its ready newcomers. */
void sets_close(struct family *family);
