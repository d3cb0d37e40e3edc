/* Checks that the running tgtd is laid out as tgt.h says, before the plugin trusts that.
 *
 * Promise: a tgtd of another layout is not harmed. Its functions are tried on made-up structs in a
 *          child process, where a wrong guess may crash.
 */
#pragma once

#include "base/status.h"
#include "tgt-backend/tgt.h"

/* At load. Blocks for about a millisecond. */
enum status probe_tgtd(struct error *error);
/* What only a real logical unit shows: it has just been made, as a disk, for `store`. */
bool probe_unit(const struct scsi_lu *lu, const struct backingstore_template *store);
