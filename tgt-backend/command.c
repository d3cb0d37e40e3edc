#include "tgt-backend/command.h"

#include "tgt-backend/lun.h"
#include "tgt-backend/tgt_calls.h"

enum command_state {
	COMMAND_QUEUED,     /* behind a barrier */
	COMMAND_REFRESHING, /* making sure of the volume's size */
	COMMAND_RUNNING,
};

struct command {
	struct list link;
	struct lun *lun;
	struct scsi_cmd *cmd;
	int attribute;
	uint64_t deadline_ms;
	enum command_state state;
	struct scsi_plan plan;
	uint32_t step_index;

	struct io_task task;
	struct client_request request;
	struct slice own_data;
};

static struct scsi_command view_of(const struct scsi_cmd *cmd)
{
	return (struct scsi_command){
		.cdb = cmd->scb,
		.sends_data = cmd->data_dir == DATA_WRITE || cmd->data_dir == DATA_BIDIRECTIONAL,
		.out = {.bytes = cmd->out_sdb.buffer, .size_bytes = cmd->out_sdb.length},
		.in = {.bytes = cmd->in_sdb.buffer, .size_bytes = cmd->in_sdb.length}};
}

static uint64_t held_bytes(const struct scsi_cmd *cmd)
{
	return (uint64_t)cmd->in_sdb.length + cmd->out_sdb.length;
}

static void set_residual(struct scsi_data_buffer *buffer, uint32_t called_for_bytes)
{
	buffer->transfer_len = (uint32_t)min_u64(buffer->length, called_for_bytes);
	buffer->resid = (int32_t)(buffer->length - called_for_bytes);
}

/* Adds a field pointer to sense data of either format. */
static void point_at(struct scsi_cmd *cmd, uint8_t cdb_byte)
{
	const uint8_t descriptor[8] = {0x02, 6, 0, 0, 0xc0, 0, cdb_byte};
	if (cmd->dev->attrs.sense_format) {
		memcpy(cmd->sense_buffer + 8, descriptor, sizeof(descriptor));
		cmd->sense_buffer[7] = sizeof(descriptor);
		cmd->sense_len += (int)sizeof(descriptor);
	} else {
		memcpy(cmd->sense_buffer + 15, descriptor + 4, 3);
	}
}

static int apply(struct lun *lun, struct scsi_cmd *cmd, const struct scsi_plan *plan)
{
	const struct scsi_answer *answer = &plan->answer;
	set_residual(&cmd->in_sdb, answer->in_bytes);
	set_residual(&cmd->out_sdb, answer->out_bytes);
	uint8_t key = (uint8_t)(answer->sense >> 16);
	if (answer->has_information)
		sense_data_build_with_info(cmd, key, (uint16_t)answer->sense, answer->information);
	else if (answer->sense != SENSE_NONE)
		sense_data_build(cmd, key, (uint16_t)answer->sense);
	if (answer->wrong_byte != 0)
		point_at(cmd, answer->wrong_byte);
	if (plan->flips_write_protection) {
		lun->lu->attrs.swp = (char)!lun->lu->attrs.swp;
		ua_sense_add_other_it_nexus(cmd->cmd_itn_id, lun->lu, (uint16_t)SENSE_MODE_CHANGED);
	}
	return (int)answer->status;
}

static bool is_connected(struct scsi_cmd *cmd)
{
	return CONTAINER_OF(cmd, struct iscsi_task, scmd)->conn->state != STATE_CLOSE;
}

bool command_is_wanted(void *lun, struct client_request *request)
{
	struct scsi_cmd *cmd = CONTAINER_OF(request, struct command, request)->cmd;
	return !((struct lun *)lun)->is_fenced && cmd->mreq == NULL && is_connected(cmd);
}

static void release_results(struct command *command)
{
	slice_release(&command->own_data);
	heap_free(io_heap(lun_io(command->lun)), command->request.map);
	command->request.map = NULL;
}

static void start_eligible(struct command_queue *queue);

static void finish(struct command *command)
{
	struct lun *lun = command->lun;
	struct command_queue *queue = &lun->queue;
	struct scsi_cmd *cmd = command->cmd;
	int status = apply(lun, cmd, &command->plan);
	bool had_barrier = queue->barrier_count > 0;

	list_remove(&command->link);
	queue->count--;
	queue->barrier_count -= command->attribute != MSG_SIMPLE_TAG;
	queue->size_bytes -= held_bytes(cmd);
	io_cancel(&command->task);
	release_results(command);
	heap_free(io_heap(lun_io(lun)), command);

	target_cmd_io_done(cmd, status);
	if (had_barrier && lun->client != NULL)
		start_eligible(queue);
	if (lun->is_fenced && queue->count == 0)
		gateway_lun_drained(lun);
}

static void request_done(struct client_request *request);

/* False if no step is left. */
static bool submit_step(struct command *command)
{
	struct scsi_command view = view_of(command->cmd);
	struct scsi_step step = {0};
	while (step.size_bytes == 0) {
		if (command->step_index == command->plan.step_count)
			return false;
		step = scsi_plan_step(&command->plan, &view, command->step_index++);
	}
	struct heap *heap = io_heap(lun_io(command->lun));
	if (step.kind == REQUEST_READ && step.data.size_bytes == 0)
		step.data = command->own_data = slice_new(heap, step.size_bytes);
	command->request = (struct client_request){
		.kind = step.kind,
		.offset_bytes = step.offset_bytes,
		.size_bytes = step.size_bytes,
		.data = step.data,
		.map = step.kind == REQUEST_MAP ? HEAP_NEW(heap, struct volume_map) : NULL,
		.deadline_ms = command->deadline_ms};
	client_submit(command->lun->client, &command->request, request_done);
	return true;
}

/* A refresh that failed leaves the size that was known, which is good enough. */
static void decode_again(struct command *command)
{
	struct scsi_command view = view_of(command->cmd);
	struct lun *lun = command->lun;
	if (ua_sense_del(command->cmd, 1) == 0)
		command->plan = (struct scsi_plan){.answer.status = SCSI_CHECK_CONDITION};
	else
		scsi_decode(lun_unit(lun, io_now_ms(lun_io(lun))), &view, &command->plan);
}

static void take_results(struct command *command)
{
	struct scsi_command view = view_of(command->cmd);
	const struct client_request *request = &command->request;
	if (request->status != STATUS_OK)
		scsi_take_failure(&command->plan, request->status);
	else if (request->kind == REQUEST_MAP)
		scsi_take_map(&command->plan, &view, request->map);
	else if (command->own_data.size_bytes > 0)
		scsi_take_data(&command->plan, &view, command->own_data);
	release_results(command);
}

static void request_done(struct client_request *request)
{
	struct command *command = CONTAINER_OF(request, struct command, request);
	if (command->state == COMMAND_REFRESHING)
		decode_again(command);
	else
		take_results(command);
	command->state = COMMAND_RUNNING;
	if (command->plan.answer.status != SCSI_GOOD || !submit_step(command))
		finish(command);
}

static void finish_later(struct io_task *task)
{
	finish(CONTAINER_OF(task, struct command, task));
}

/* Never finishes the command itself. */
static void start(struct command *command)
{
	struct lun *lun = command->lun;
	if (command->plan.rests_on_size) {
		command->state = COMMAND_REFRESHING;
		command->request = (struct client_request){
			.kind = REQUEST_REFRESH,
			.deadline_ms = min_u64(command->deadline_ms,
					       io_now_ms(lun_io(lun)) + LUN_REFRESH_WAIT_MS)};
		client_submit(lun->client, &command->request, request_done);
		return;
	}
	command->state = COMMAND_RUNNING;
	if (!submit_step(command))
		io_defer(lun_io(lun), &command->task, finish_later);
}

/* SAM's task attributes. Whatever holds a command back came before it, so has an earlier deadline.
 */
static void start_eligible(struct command_queue *queue)
{
	bool is_first = true;
	LIST_FOR_EACH (command, &queue->commands, struct command, link) {
		bool is_simple = command->attribute == MSG_SIMPLE_TAG;
		if (command->state == COMMAND_QUEUED && (is_simple || is_first))
			start(command);
		if (!is_simple)
			return;
		is_first = false;
	}
}

static void enqueue(struct lun *lun, struct scsi_cmd *cmd, const struct scsi_plan *plan,
		    uint64_t now_ms)
{
	struct command_queue *queue = &lun->queue;
	struct command *command = HEAP_NEW(io_heap(lun_io(lun)), struct command);
	command->lun = lun;
	command->cmd = cmd;
	command->attribute = queue->arriving_attribute;
	command->deadline_ms = now_ms + CLIENT_DEADLINE_MS;
	command->plan = *plan;
	list_append(&queue->commands, &command->link);
	queue->count++;
	queue->barrier_count += command->attribute != MSG_SIMPLE_TAG;
	queue->size_bytes += held_bytes(cmd);
	cmd->state |= 1U << TGT_CMD_ASYNC;

	loop_gather(&lun->gateway->loop);
	if (queue->barrier_count == 0 || command->attribute == MSG_HEAD_TAG)
		start(command);
	else
		start_eligible(queue);
}

static bool must_wait(const struct lun *lun, const struct scsi_plan *plan)
{
	const struct command_queue *queue = &lun->queue;
	if (lun->client == NULL)
		return false;
	if (plan->step_count > 0 || plan->rests_on_size)
		return true;
	/* An ORDERED flush, say, has nothing to do but to keep its place. */
	bool is_ordered = queue->arriving_attribute != MSG_SIMPLE_TAG || queue->barrier_count > 0;
	return is_ordered && queue->count > 0 && !plan->flips_write_protection;
}

/* tgtd has dealt with unit attentions and persistent reservations by now. */
static int perform(int host, struct scsi_cmd *cmd)
{
	struct lun *lun = lun_of(cmd->dev);
	struct command_queue *queue = &lun->queue;
	if (lun->lu->reserve_id != 0 && scsi_access(cmd->scb[0], cmd->scb[1]) != ACCESS_FREE &&
	    device_reserved(cmd) != 0)
		return SCSI_RESERVATION_CONFLICT;

	uint64_t now_ms = io_now_ms(lun_io(lun));
	gateway_check_freeze(lun->gateway, now_ms);
	if (lun->is_fenced || !is_connected(cmd))
		return SCSI_BUSY;

	struct scsi_command view = view_of(cmd);
	struct scsi_plan plan;
	scsi_decode(lun_unit(lun, now_ms), &view, &plan);
	if (plan.is_for_tgt) {
		set_residual(&cmd->out_sdb, plan.answer.out_bytes);
		return queue->tgt_handlers[cmd->scb[0]](host, cmd);
	}
	if (!must_wait(lun, &plan))
		return apply(lun, cmd, &plan);
	if (queue->count >= QUEUE_COUNT_MAX || queue->size_bytes >= QUEUE_BYTES_MAX)
		return SCSI_TASK_SET_FULL;
	enqueue(lun, cmd, &plan, now_ms);
	return SCSI_GOOD;
}

/* Before tgtd does anything with a command. Its own queue for ORDERED commands has no deadline, and
 * aborting one that waits there corrupts its memory; so it is told that all are SIMPLE. And unless
 * told otherwise it sends the whole uninitialised buffer, even with an error. */
static int arrive(int target_id, struct scsi_cmd *cmd)
{
	lun_of(cmd->dev)->queue.arriving_attribute = cmd->attribute;
	cmd->attribute = MSG_SIMPLE_TAG;
	set_residual(&cmd->in_sdb, 0);
	set_residual(&cmd->out_sdb, 0);
	return target_cmd_perform(target_id, cmd);
}

static uint8_t conflict_bits(uint8_t opcode)
{
	enum scsi_access access = scsi_access(opcode, 0);
	if (access == ACCESS_WRITE)
		return PR_EA_FA | PR_EA_FN | PR_WE_FA | PR_WE_FN;
	return access == ACCESS_READ ? PR_EA_FA | PR_EA_FN : 0;
}

void command_queue_init(struct lun *lun)
{
	list_init(&lun->queue.commands);
	lun->lu->cmd_perform = arrive;
	for (size_t opcode = 0; opcode < NR_SCSI_OPCODES; opcode++) {
		struct device_type_operations *entry = &lun->lu->dev_type_template.ops[opcode];
		lun->queue.tgt_handlers[opcode] = entry->cmd_perform;
		entry->cmd_perform = perform;
		/* tgt's table lets WRITE SAME, UNMAP and WRITE AND VERIFY past a reservation. */
		if (conflict_bits((uint8_t)opcode) != 0)
			entry->pr_conflict_bits = conflict_bits((uint8_t)opcode);
	}
}

void command_queue_abandon(struct lun *lun)
{
	LIST_FOR_EACH_SAFE (command, &lun->queue.commands, struct command, link) {
		scsi_take_failure(&command->plan, STATUS_UNREACHABLE);
		finish(command);
	}
}
