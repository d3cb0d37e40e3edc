/* Takes a request for a volume to its owner: here, or one hop away.
 *
 * Promise: a request is forwarded at most once, and one that was forwarded goes no further. Nothing
 *          is ever sent again from here (R8). A volume that waits at its owner fills no more than a
 *          quarter of the owner's budget, which the volumes behind one connection share.
 * Context: the event loop only. The job may end inside the call.
 */
#pragma once

#include "node/clients.h"

void gateway_serve(struct job *job);
/* Stops waiting for owners that have lost their volumes and their place in the view. */
void gateway_cluster_changed(struct node *node);
/* Stops waiting for any. */
void gateway_close(struct node *node);
