/* The sweep: settles, in the background, the pages that no request has asked for (R5), and learns
 * how much the groups on other nodes hold.
 *
 * Promise: it drops no copy. A group with a failed copy is left until that has returned or gone.
 * Context: the event loop only.
 */
#pragma once

#include "replicate/family.h"

#define SWEEP_COUNT_MAX 4 /* groups at once on a node */

/* Starts what the family needs, as far as the limit allows. */
void sweeps_start(struct family *family);
