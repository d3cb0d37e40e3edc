/* A LUN's commands, from tgtd's call to the answer. Every opcode comes here first.
 *
 * Promise: each is answered within CLIENT_DEADLINE_MS of its arrival (P4), with exact residuals.
 * Context: tgtd's main thread.
 * Failure: past the limits below, a command gets TASK SET FULL.
 */
#pragma once

#include "client/client.h"
#include "tgt-backend/scsi.h"
#include "tgt-backend/tgt.h"

#define QUEUE_COUNT_MAX 512
#define QUEUE_BYTES_MAX (256 * MIB) /* of the buffers that tgtd holds for them */

struct lun;

struct command_queue {
	struct list commands; /* those that are not answered at once, in order of arrival */
	uint32_t count;
	uint32_t barrier_count; /* of those, the ORDERED and HEAD OF QUEUE ones */
	uint64_t size_bytes;
	int arriving_attribute;
	int (*tgt_handlers[NR_SCSI_OPCODES])(int host, struct scsi_cmd *cmd);
};

/* Takes over the LUN's table of opcodes. */
void command_queue_init(struct lun *lun);
/* Answers them all with BUSY, once the client is closed. */
void command_queue_abandon(struct lun *lun);
/* For client_options. */
bool command_is_wanted(void *lun, struct client_request *request);
