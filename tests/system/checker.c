#include "tests/system/checker.h"

#include "tests/system/model.h"

#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define DEPTH 8 /* on each path */
#define COMMAND_SECTORS_MAX 1024
#define AWAITED_WRITES 100
#define RETRY_MS 10
#define RECONNECT_MS 50
#define CLUSTER_REST_MS 10 /* between commands, so that several rigs can share a small machine */

enum path_state {
	PATH_CLOSED,
	PATH_CONNECTING,
	PATH_UP,
	PATH_BROKEN,
};

struct path {
	const struct host *host;
	enum path_state state;
	struct iscsi_context *iscsi;
	uint64_t changed_ms;
	uint64_t write_count;
	uint64_t stall_ms;
};

enum command_state {
	COMMAND_IDLE,
	COMMAND_READING,
	COMMAND_CHANGING,
	COMMAND_LOOKING, /* at what a failed change left behind, before it is sent again */
};

struct command {
	struct checker *checker;
	struct path *home;
	struct path *sent_on; /* NULL while it waits to be sent */
	size_t failure_count;
	enum command_state state;
	struct extent extent;
	uint32_t generation; /* of a change; 0 is an unmap */
	uint64_t began_ms;
	uint64_t sent_ms;
	uint8_t data[COMMAND_SECTORS_MAX * MODEL_SECTOR_BYTES];
};

struct checker {
	pthread_t thread;
	pthread_mutex_t mutex;
	int lun;
	bool is_held;
	bool is_ending;
	uint64_t rest_ms;
	uint64_t random;
	struct model model;
	size_t path_count;
	struct path paths[CHECKER_PATHS_MAX];
	struct command commands[CHECKER_PATHS_MAX * DEPTH];
};

static bool overlaps_a_command(const struct checker *checker, struct extent extent)
{
	for (size_t i = 0; i < checker->path_count * DEPTH; i++) {
		const struct extent *other = &checker->commands[i].extent;
		if (checker->commands[i].state != COMMAND_IDLE &&
		    extent.first_sector < other->first_sector + other->sector_count &&
		    other->first_sector < extent.first_sector + extent.sector_count)
			return true;
	}
	return false;
}

/* Mostly single blocks, with odd sectors, whole chunks and long runs among them. */
static struct extent choose_extent(struct checker *checker)
{
	uint64_t kind = random_next(&checker->random) % 100;
	uint64_t size = random_next(&checker->random);
	uint64_t alignment = kind < 70 ? MODEL_BLOCK_SECTORS : kind < 78 ? 128 : 1;
	uint64_t count = kind < 78 ? alignment : 1 + size % (kind < 98 ? 24 : COMMAND_SECTORS_MAX);
	uint64_t first = random_next(&checker->random) % (checker->model.sector_count - count + 1);
	return (struct extent){round_down(first, alignment), count};
}

static void command_begin(struct command *command)
{
	struct checker *checker = command->checker;
	struct extent extent = choose_extent(checker);
	if (overlaps_a_command(checker, extent))
		return;
	uint64_t kind = random_next(&checker->random) % 100;
	command->extent = extent;
	command->state = kind < 25 ? COMMAND_READING : COMMAND_CHANGING;
	command->generation = kind < 29 ? 0 : ++checker->model.last_generation;
	command->failure_count = 0;
	command->began_ms = now_ms();
}

static void command_succeeded(struct command *command, struct path *path, const uint8_t *bytes)
{
	struct model *model = &command->checker->model;
	if (command->state == COMMAND_LOOKING) {
		model_check_in_doubt(model, command->extent, command->generation, bytes);
		command->state = COMMAND_CHANGING;
		return;
	}
	if (command->state == COMMAND_READING) {
		model_check(model, command->extent, bytes);
	} else {
		model_acknowledge(model, command->extent, command->generation);
		path->write_count++;
	}
	command->home->stall_ms = max_u64(command->home->stall_ms, now_ms() - command->began_ms);
	command->state = COMMAND_IDLE;
}

static void command_answered(struct iscsi_context *iscsi, int status, void *data, void *context)
{
	(void)iscsi, (void)status;
	struct scsi_task *task = data;
	struct command *command = context;
	struct path *path = command->sent_on;
	unsigned answer = task_answer(task);
	command->sent_on = NULL;
	command->sent_ms = now_ms();
	if (answer == ANSWER_GOOD && task->residual_status == SCSI_RESIDUAL_NO_RESIDUAL) {
		command_succeeded(command, path, task->datain.data);
	} else if (answer == ANSWER_DISCONNECTED || answer_is_passing(answer)) {
		if (answer == ANSWER_DISCONNECTED)
			path->state = PATH_BROKEN;
		if (command->state == COMMAND_CHANGING)
			command->state = COMMAND_LOOKING;
		command->failure_count++;
	} else {
		ck_abort_msg("command %02x at sector %" PRIu64
			     " through %s: answer %06x, residual %zu",
			     task->cdb[0], command->extent.first_sector, path->host->name, answer,
			     task->residual);
	}
	scsi_free_scsi_task(task);
}

static struct scsi_task *command_task(struct command *command)
{
	struct extent extent = command->extent;
	uint32_t size_bytes = (uint32_t)extent.sector_count * MODEL_SECTOR_BYTES;
	if (command->state != COMMAND_CHANGING)
		return scsi_cdb_read16(extent.first_sector, size_bytes, MODEL_SECTOR_BYTES, 0, 0, 0,
				       0, 0);
	if (command->generation == 0)
		return unmap_task(extent.first_sector, extent.sector_count, command->data);
	model_generate(extent, command->generation, command->data);
	return scsi_cdb_write16(extent.first_sector, size_bytes, MODEL_SECTOR_BYTES, 0, 0, 0, 0, 0);
}

static void command_send(struct command *command, struct path *path)
{
	struct scsi_task *task = command_task(command);
	struct iscsi_data out = {(size_t)task->expxferlen, command->data};
	command->sent_on = path;
	command->sent_ms = now_ms();
	if (iscsi_scsi_command_async(path->iscsi, command->checker->lun, task, command_answered,
				     command->state == COMMAND_CHANGING ? &out : NULL,
				     command) != 0)
		ck_abort_msg("cannot send: %s", iscsi_get_error(path->iscsi));
}

static void command_step(struct command *command, uint64_t time_ms)
{
	struct checker *checker = command->checker;
	if (command->sent_on != NULL) {
		if (time_ms > command->sent_ms + HOST_PATIENCE_MS)
			command->sent_on->state = PATH_BROKEN;
		return;
	}
	if (command->state == COMMAND_IDLE && !checker->is_held &&
	    command->home->state == PATH_UP && time_ms >= command->sent_ms + checker->rest_ms)
		command_begin(command);
	if (command->state == COMMAND_IDLE ||
	    (command->failure_count > 0 && time_ms < command->sent_ms + RETRY_MS))
		return;
	size_t first = (size_t)(command->home - checker->paths) + command->failure_count;
	for (size_t i = 0; i < checker->path_count && command->sent_on == NULL; i++) {
		struct path *path = &checker->paths[(first + i) % checker->path_count];
		if (path->state == PATH_UP)
			command_send(command, path);
	}
}

static void path_connected(struct iscsi_context *iscsi, int status, void *data, void *context)
{
	(void)iscsi, (void)data;
	((struct path *)context)->state = status == SCSI_STATUS_GOOD ? PATH_UP : PATH_BROKEN;
}

static void path_logging_in(struct iscsi_context *iscsi, int status, void *data, void *context)
{
	if (status != SCSI_STATUS_GOOD || iscsi_login_async(iscsi, path_connected, context) != 0)
		path_connected(iscsi, SCSI_STATUS_ERROR, data, context);
}

static void path_step(struct path *path, uint64_t time_ms)
{
	if (path->state == PATH_CONNECTING && time_ms > path->changed_ms + HOST_PATIENCE_MS)
		path->state = PATH_BROKEN;
	if (path->state == PATH_BROKEN) {
		iscsi_destroy_context(path->iscsi); /* which cancels its commands */
		path->state = PATH_CLOSED;
		path->changed_ms = time_ms;
	}
	if (path->state == PATH_CLOSED && time_ms >= path->changed_ms + RECONNECT_MS) {
		path->iscsi = initiator_context();
		path->state = PATH_CONNECTING;
		path->changed_ms = time_ms;
		if (iscsi_connect_async(path->iscsi, path->host->portal, path_logging_in, path) !=
		    0)
			path->state = PATH_BROKEN;
	}
}

/* Called with the mutex, which it gives up while it waits. */
static void serve_paths(struct checker *checker)
{
	struct pollfd wanted[CHECKER_PATHS_MAX];
	size_t count = checker->path_count;
	for (size_t i = 0; i < count; i++) {
		const struct path *path = &checker->paths[i];
		wanted[i] = (struct pollfd){.fd = -1};
		if (path->state == PATH_CONNECTING || path->state == PATH_UP)
			wanted[i] = (struct pollfd){iscsi_get_fd(path->iscsi),
						    (short)iscsi_which_events(path->iscsi), 0};
	}
	pthread_mutex_unlock(&checker->mutex);
	poll(wanted, count, RETRY_MS);
	pthread_mutex_lock(&checker->mutex);
	for (size_t i = 0; i < count; i++) {
		struct path *path = &checker->paths[i];
		if (wanted[i].revents != 0 && iscsi_service(path->iscsi, wanted[i].revents) != 0)
			path->state = PATH_BROKEN;
	}
}

static void *checker_run(void *context)
{
	struct checker *checker = context;
	pthread_mutex_lock(&checker->mutex);
	while (!checker->is_ending) {
		uint64_t time_ms = now_ms();
		for (size_t i = 0; i < checker->path_count; i++)
			path_step(&checker->paths[i], time_ms);
		for (size_t i = 0; i < checker->path_count * DEPTH; i++)
			command_step(&checker->commands[i], time_ms);
		serve_paths(checker);
	}
	pthread_mutex_unlock(&checker->mutex);
	return NULL;
}

static void set_flag(struct checker *checker, bool *flag, bool value)
{
	pthread_mutex_lock(&checker->mutex);
	*flag = value;
	pthread_mutex_unlock(&checker->mutex);
}

static void checker_finish(void *context)
{
	struct checker *checker = context;
	set_flag(checker, &checker->is_ending, true);
	pthread_join(checker->thread, NULL);
}

static void fill(struct checker *checker, uint64_t size_bytes)
{
	struct extent all = {0, checker->model.sector_count};
	uint8_t *bytes = allocate(size_bytes);
	model_generate(all, ++checker->model.last_generation, bytes);
	struct initiator *initiator = initiator_login(checker->paths[0].host, checker->lun);
	initiator_write(initiator, 0, bytes, size_bytes);
	initiator_drop(initiator);
	model_acknowledge(&checker->model, all, checker->model.last_generation);
	free(bytes);
}

struct checker *checker_start(struct host *const *hosts, size_t host_count, int lun,
			      uint64_t size_bytes)
{
	ck_assert(host_count > 0 && host_count <= CHECKER_PATHS_MAX);
	struct checker *checker = allocate(sizeof(*checker));
	pthread_mutex_init(&checker->mutex, NULL);
	checker->lun = lun;
	checker->rest_ms = host_count > 1 && !is_long_run() ? CLUSTER_REST_MS : 0;
	checker->random = test_seed();
	checker->model = model_new(size_bytes);
	checker->path_count = host_count;
	for (size_t i = 0; i < host_count * DEPTH; i++) {
		checker->paths[i / DEPTH].host = hosts[i / DEPTH];
		checker->commands[i].checker = checker;
		checker->commands[i].home = &checker->paths[i / DEPTH];
	}
	fill(checker, size_bytes);
	ck_assert_int_eq(pthread_create(&checker->thread, NULL, checker_run, checker), 0);
	at_test_end(checker_finish, checker);
	return checker;
}

static struct path *path_to(struct checker *checker, const struct host *host)
{
	for (size_t i = 0; i < checker->path_count; i++)
		if (checker->paths[i].host == host)
			return &checker->paths[i];
	ck_abort_msg("the checker has no path to %s", host->name);
}

static uint64_t write_count(struct checker *checker, const struct host *host)
{
	pthread_mutex_lock(&checker->mutex);
	uint64_t count = path_to(checker, host)->write_count;
	pthread_mutex_unlock(&checker->mutex);
	return count;
}

void checker_await(struct checker *checker, const struct host *host)
{
	checker_resume(checker);
	uint64_t goal = write_count(checker, host) + AWAITED_WRITES;
	for (uint64_t began_ms = now_ms(); write_count(checker, host) < goal;)
		wait_a_little(began_ms, textf("writes through %s", host->name), __FILE__, __LINE__);
}

void checker_hold(struct checker *checker)
{
	set_flag(checker, &checker->is_held, true);
}

void checker_resume(struct checker *checker)
{
	set_flag(checker, &checker->is_held, false);
}

static bool commands_have_ended(struct checker *checker)
{
	pthread_mutex_lock(&checker->mutex);
	bool any = overlaps_a_command(checker, (struct extent){0, checker->model.sector_count});
	pthread_mutex_unlock(&checker->mutex);
	return !any;
}

void checker_verify(struct checker *checker, const struct host *host)
{
	checker_hold(checker);
	WAIT_UNTIL(commands_have_ended(checker));
	struct extent all = {0, checker->model.sector_count};
	struct initiator *initiator = initiator_login(host, checker->lun);
	uint8_t *bytes = initiator_read(initiator, 0, all.sector_count * MODEL_SECTOR_BYTES);
	initiator_drop(initiator);
	model_check(&checker->model, all, bytes);
	free(bytes);
}

uint64_t checker_take_stall_ms(struct checker *checker, const struct host *host)
{
	pthread_mutex_lock(&checker->mutex);
	struct path *path = path_to(checker, host);
	uint64_t stall_ms = path->stall_ms;
	path->stall_ms = 0;
	pthread_mutex_unlock(&checker->mutex);
	return stall_ms;
}
