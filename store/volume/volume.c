#include "volume/volume.h"

#include "base/timeouts.h"
#include "volume/pieces.h"

void volume_init(struct volume *volume, struct io *io, struct block_device *device, uint64_t term,
		 struct volume_facts facts, struct layer_chain chain)
{
	ASSERT(chain.count > 0 && chain.count <= CHAIN_LAYERS_MAX);
	*volume = (struct volume){
		.facts = facts, .io = io, .device = device, .layer_count = chain.count};
	memcpy(volume->layers, chain.layers, chain.count * sizeof(chain.layers[0]));
	/* One process has a term to itself, and opens less than a session in each nanosecond. */
	sessions_init(&volume->sessions, io_heap(io), term, io_now_ns(io));
	range_locks_init(&volume->locks, io);
	list_init(&volume->waiting);
}

void volume_destroy(struct volume *volume)
{
	ASSERT(volume->request_count == 0);
	io_timer_stop(&volume->sweep);
	io_cancel(&volume->quiet_task);
	range_locks_destroy(&volume->locks);
	sessions_destroy(&volume->sessions);
}

static void tell_quiet(struct io_task *task)
{
	struct volume *volume = CONTAINER_OF(task, struct volume, quiet_task);
	volume->quiet(volume);
}

void volume_drain(struct volume *volume, volume_fn quiet)
{
	volume->quiet = quiet;
	if (volume->request_count == 0)
		io_defer(volume->io, &volume->quiet_task, tell_quiet);
}

void volume_close(struct volume *volume)
{
	volume->device = NULL;
}

/* Whether anything may still be started for the request (R8). */
static enum status permission(struct volume *volume, const struct request *asked, uint64_t now_ms)
{
	if (volume->device == NULL)
		return STATUS_NOT_OWNER;
	if (!sessions_use(&volume->sessions, asked->session, now_ms))
		return STATUS_STALE;
	return now_ms > asked->not_after_ms ? STATUS_TIMEOUT : STATUS_OK;
}

static void release_pieces(struct volume_request *request)
{
	for (uint32_t i = 0; i < request->piece_count; i++)
		slice_release(&request->pieces[i].block.data);
	request->piece_count = 0;
}

static void finish(struct volume_request *request)
{
	struct volume *volume = request->volume;
	list_remove(&request->link);
	range_unlock(&volume->locks, &request->lock);
	release_pieces(request);
	for (size_t i = 0; i < ARRAY_COUNT(request->edges); i++)
		slice_release(&request->edges[i]);
	if (request->status != STATUS_OK)
		slice_release(&request->data);
	if (--volume->request_count == 0 && volume->quiet != NULL)
		io_defer(volume->io, &volume->quiet_task, tell_quiet);
	request->done(request);
}

/* Takes in the pieces that have ended, and plans the next ones. */
static void advance(struct volume_request *request)
{
	switch (request->state) {
	case VOLUME_LOCKING:
		request->state = VOLUME_READING_EDGES;
		edges_plan(request);
		if (request->piece_count > 0)
			return;
		__attribute__((fallthrough));
	case VOLUME_READING_EDGES:
		request->state = VOLUME_TRANSFERRING;
		edges_collect(request);
		release_pieces(request);
		transfer_plan(request);
		return;
	case VOLUME_TRANSFERRING:
		transfer_collect(request);
		release_pieces(request);
		transfer_plan(request);
		return;
	case VOLUME_MAPPING:
		if (request->piece_count > 0)
			map_collect(request);
		release_pieces(request);
		map_plan(request);
		return;
	}
}

static void piece_done(struct block_request *block);

static void submit_pieces(struct volume_request *request)
{
	struct volume *volume = request->volume;
	request->pending_count = request->piece_count;
	for (uint32_t i = 0; i < request->piece_count; i++) {
		struct volume_piece *piece = &request->pieces[i];
		piece->request = request;
		piece->block.chain = (struct layer_chain){volume->layers, volume->layer_count};
		piece->block.not_after_ms = request->asked.not_after_ms;
		block_submit(volume->device, &piece->block, piece_done);
	}
}

static void step(struct volume_request *request)
{
	struct volume *volume = request->volume;
	if (request->status == STATUS_OK)
		advance(request);
	if (request->status == STATUS_OK && request->piece_count > 0)
		request->status = permission(volume, &request->asked, io_now_ms(volume->io));
	if (request->status == STATUS_OK && request->piece_count > 0)
		submit_pieces(request);
	else
		finish(request);
}

static void piece_done(struct block_request *block)
{
	struct volume_request *request = CONTAINER_OF(block, struct volume_piece, block)->request;
	if (request->status == STATUS_OK)
		request->status = block->status;
	if (--request->pending_count == 0)
		step(request);
}

static void locked(struct range_lock *lock)
{
	struct volume_request *request = CONTAINER_OF(lock, struct volume_request, lock);
	list_remove(&request->link);
	step(request);
}

/* Whoever holds a lock may have a later deadline than those behind it (P4). */
static void sweep(struct io_timer *timer)
{
	struct volume *volume = CONTAINER_OF(timer, struct volume, sweep);
	uint64_t now_ms = io_now_ms(volume->io);
	LIST_FOR_EACH_SAFE (request, &volume->waiting, struct volume_request, link) {
		request->status = permission(volume, &request->asked, now_ms);
		if (request->status != STATUS_OK)
			finish(request);
	}
	if (!list_is_empty(&volume->waiting))
		io_timer_start(volume->io, &volume->sweep, VOLUME_SWEEP_MS, sweep);
}

static void wait_for_lock(struct volume *volume, struct volume_request *request)
{
	list_append(&volume->waiting, &request->link);
	if (!io_timer_is_running(&volume->sweep))
		io_timer_start(volume->io, &volume->sweep, VOLUME_SWEEP_MS, sweep);
}

enum status volume_submit(struct volume *volume, struct volume_request *request,
			  volume_done_fn done)
{
	struct request *asked = &request->asked;
	uint64_t now_ms = io_now_ms(volume->io);
	enum status status = permission(volume, asked, now_ms);
	if (status != STATUS_OK)
		return status;
	uint64_t end_bytes = asked->offset_bytes + asked->size_bytes;
	if (end_bytes > volume->facts.size_bytes)
		return STATUS_RANGE;

	asked->not_after_ms = min_u64(asked->not_after_ms, now_ms + VOLUME_DEADLINE_MS);
	request->volume = volume;
	request->done = done;
	request->lock.first_block = asked->offset_bytes / BLOCK_BYTES;
	request->lock.end_block = divide_up(end_bytes, BLOCK_BYTES);
	request->lock.exclusive = request_is_change(asked->kind);
	request->next_block = request->lock.first_block;
	volume->request_count++;

	if (asked->kind == REQUEST_MAP) {
		request->state = VOLUME_MAPPING;
		request->map->run_count = 0;
	} else if (!range_lock(&volume->locks, &request->lock, locked)) {
		wait_for_lock(volume, request);
		return STATUS_OK;
	}
	/* The first step always has a piece, so `done` cannot run in here. */
	advance(request);
	ASSERT(request->piece_count > 0);
	submit_pieces(request);
	return STATUS_OK;
}
