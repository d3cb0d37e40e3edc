/* Catch-up (R6): brings one group of one target disk, the newcomer, level with the current copies.
 * It is the one way in which a disk enters a current set.
 *
 * A cursor walks the group by layer, page and slot, and mends each object whose version differs
 * under its lock. A change to an object behind the cursor goes to the newcomer too, and waits for
 * it. At the end the newcomer is ready, and sets.c has the catalog add it.
 *
 * Promise: a ready newcomer holds every acknowledged write and nothing that settling has discarded.
 *          Whatever puts that in doubt cancels the catch-up; the next moves only what differs.
 * Context: the event loop only.
 * Failure: it is tried again after a pause, and group->hindrance has a cause that will last.
 */
#pragma once

#include "replicate/page.h"

/* For a group that has neither a catch-up nor an edit. `source` is current. */
void catchup_start(struct group *group, struct route *source, struct route *newcomer);
/* Cancels one whose set, targets or newcomer have changed. */
void catchup_review(struct group *group);
/* The disk that may now be added to the group's set, or 0. */
uint32_t catchup_ready_disk(const struct group *group);
/* Ends the group's catch-up, if it has one: at once if it is ready, or else after its step. */
void catchup_cancel(struct group *group);

/* A change that may need `space_bytes` is about to be sent. Returns the newcomer if it must get the
 * change too, or else NULL. */
struct route *catchup_note_change(struct page *page, uint32_t slot, uint64_t space_bytes);
/* Whether the newcomer may have to get a change of this page, but lack a later layer. */
bool catchup_lacks_child(const struct page *page, uint64_t child_layer);
/* A current copy of the page has changed, or may have, in some other way. */
void catchup_disturb(struct page *page);
