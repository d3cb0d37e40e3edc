/* Which groups are caught up, onto which disk, and when.
 *
 * Promise: each healthy target that is not current gets its turn, within the limits below. A group
 *          that holds up I/O has places of its own.
 * Context: the event loop only.
 */
#pragma once

#include "replicate/family.h"

#define CATCHUP_COUNT_MAX 4        /* at once on a node, each with up to an object in memory */
#define CATCHUP_URGENT_COUNT_MAX 8 /* with those that I/O waits on */

/* Starts what the family needs, as far as the limits allow. */
void rebuild_review(struct family *family);
