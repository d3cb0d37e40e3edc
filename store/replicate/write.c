/* Writes and unmaps: one change, sent to every copy at once (R1, R2).
 *
 * If a copy fails, the page is settled and the change is sent again under a new version. Whether
 * the first one took effect does not matter, since the caller's lock keeps the blocks from others.
 */
#include "replicate/blocks.h"
#include "replicate/catchup.h"
#include "replicate/request.h"
#include "replicate/wait.h"

enum write_state {
	WRITE_STARTING,
	WRITE_MEASURED, /* the copies have just said how much space it needs, and what is free */
};

struct write {
	struct request request;
	enum write_state state;
	uint64_t need_bytes;
	uint32_t call_count;
	struct route *newcomer;
	bool failed;
};

static void write_step(struct io_task *task);

static bool is_unmap(const struct write *write)
{
	return write->request.block->operation == BLOCK_UNMAP;
}

static struct block_set range_of(const struct write *write)
{
	return block_set_range(write->request.block->first_block,
			       write->request.block->block_count);
}

static struct version version_of(const struct write *write)
{
	return write->request.page->versions[write->request.slot];
}

/* An object that is damaged on every copy takes no change but a whole install. This one carries
 * the request's blocks, and leaves all the others failing, since what they held is unknown. */
static struct slice make_revival(const struct write *write, struct change *change,
				 struct version chunk_versions[static OBJECT_CHUNKS])
{
	struct block_set all = block_set_range(0, OBJECT_BLOCKS);
	struct block_set range = range_of(write);
	struct slice data = {0};

	for (uint32_t chunk = 0; chunk < OBJECT_CHUNKS; chunk++)
		chunk_versions[chunk] = change->version;
	change->written = blocks_without(&all, &change->zeroed);
	if (change->kind == CHANGE_ERASE)
		change->zeroed = (struct block_set){{0}};
	change->kind = CHANGE_INSTALL;
	change->replaced = ALL_CHUNKS;
	change->chunk_versions = chunk_versions;
	change->lost = blocks_without(&all, &range);
	if (blocks_are_none(&change->written))
		return data;

	data = slice_new(write->request.family->owner->heap, blocks_bytes(&change->written));
	memset(data.bytes, 0, data.size_bytes);
	if (!is_unmap(write))
		blocks_copy(data.bytes, &all, write->request.block->data.bytes, &range, &range);
	return data;
}

/* Returns a reference to the data that goes with the change. */
static struct slice make_change(const struct write *write, struct change *change,
				struct version chunk_versions[static OBJECT_CHUNKS])
{
	const struct request *request = &write->request;
	struct family *family = request->family;

	*change = (struct change){
		.kind = request->block->chain.count == 1 && is_unmap(write) ? CHANGE_ERASE
									    : CHANGE_WRITE,
		.object = page_object(request->page, request->slot),
		.follows = version_of(write),
		.version = {family->term, ++family->owner->sequence},
	};
	*(is_unmap(write) ? &change->zeroed : &change->written) = range_of(write);
	if (version_equal(change->follows, VERSION_DAMAGED))
		return make_revival(write, change, chunk_versions);
	return is_unmap(write) ? (struct slice){0} : slice_hold(request->block->data);
}

static void start_over(struct write *write)
{
	write->state = WRITE_STARTING;
	write->failed = false;
	request_retry(&write->request);
}

static void changed(void *context, struct route *route, const struct copy_reply *reply)
{
	struct write *write = context;
	struct page *page = write->request.page;

	if (reply->status != STATUS_OK) {
		if (route == write->newcomer && !group_is_member(page->group, route->disk)) {
			catchup_cancel(page->group);
		} else {
			write->failed = true;
			page_doubt(page);
		}
	}
	if (--write->call_count > 0)
		return;
	page_end_change(page, write->request.slot);
	if (write->failed) {
		IO_MARK(route->owner->io, "write: a copy failed");
		start_over(write);
	} else {
		request_finish(&write->request, STATUS_OK);
	}
}

static void send_change(struct write *write, struct route_set *routes)
{
	struct request *request = &write->request;
	struct version chunk_versions[OBJECT_CHUNKS];
	struct change change;
	struct slice data = make_change(write, &change, chunk_versions);

	/* Waiting for a newcomer too means that it has every acknowledged write when it joins. */
	write->newcomer = catchup_note_change(request->page, request->slot, write->need_bytes);
	if (write->newcomer != NULL)
		routes->routes[routes->count++] = write->newcomer;
	page_begin_change(request->page, request->slot, change.version);
	write->call_count = routes->count;
	for (uint32_t i = 0; i < routes->count; i++) {
		struct call *call = call_new(request->page, request->slot, routes->routes[i],
					     COPY_CHANGE, false);
		call_set_change(call, &change, data);
		call->space_bytes = write->need_bytes;
		call_send(call, changed, write);
	}
	slice_release(&data);
}

/* Without asking a copy which of the blocks it has. */
static uint64_t most_bytes_needed(const struct write *write)
{
	uint64_t range_bytes = (uint64_t)write->request.block->block_count * BLOCK_BYTES;
	if (version_equal(version_of(write), VERSION_DAMAGED))
		return OBJECT_BYTES - (is_unmap(write) ? range_bytes : 0);
	return is_unmap(write) ? 0 : range_bytes;
}

static void measured(void *context, struct route *route, const struct copy_reply *reply)
{
	struct write *write = context;
	bool answered = copy_has_answered(reply->status);
	(void)route;

	if (answered && version_equal(version_of(write), VERSION_DAMAGED)) {
		write->need_bytes = most_bytes_needed(write);
	} else if (reply->status == STATUS_OK) {
		struct block_set range = range_of(write);
		struct block_set fresh = blocks_without(&range, &reply->summary.written);
		write->need_bytes = max_u64(write->need_bytes, blocks_bytes(&fresh));
	} else {
		write->failed = true;
		if (answered)
			page_doubt(write->request.page);
	}
	if (--write->call_count > 0)
		return;
	if (write->failed) {
		start_over(write);
	} else {
		write->state = WRITE_MEASURED;
		write_step(&write->request.task);
	}
}

static void measure(struct write *write, const struct route_set *members)
{
	write->need_bytes = 0;
	write->call_count = members->count;
	for (uint32_t i = 0; i < members->count; i++) {
		struct call *call = call_new(write->request.page, write->request.slot,
					     members->routes[i], COPY_READ, false);
		call->job.request.with_summary = true;
		call_send(call, measured, write);
	}
}

static enum space_verdict judge_space(const struct write *write, const struct route_set *members,
				      bool just_measured)
{
	uint64_t now_ms = io_now_ms(write->request.family->owner->io);
	enum space_verdict worst = SPACE_ENOUGH;
	for (uint32_t i = 0; i < members->count; i++) {
		struct space space = route_space(members->routes[i], now_ms);
		if (just_measured)
			space.age_ms = 0;
		enum space_verdict verdict = decide_space(space, write->need_bytes);
		worst = verdict > worst ? verdict : worst;
	}
	return worst;
}

/* R9 */
static void send_if_it_fits(struct write *write, struct route_set *members, bool just_measured)
{
	if (!just_measured)
		write->need_bytes = most_bytes_needed(write);
	enum space_verdict verdict = judge_space(write, members, just_measured);
	if (verdict == SPACE_ENOUGH)
		send_change(write, members);
	else if (!just_measured)
		measure(write, members);
	else if (verdict == SPACE_UNSURE)
		start_over(write);
	else
		request_finish(&write->request, STATUS_FULL);
}

static void write_step(struct io_task *task)
{
	struct write *write = CONTAINER_OF(task, struct write, request.task);
	struct request *request = &write->request;
	const struct block_request *block = request->block;
	bool just_measured = write->state == WRITE_MEASURED;

	write->state = WRITE_STARTING;
	if (!request_admit(request, block->chain.layers[0], block->index))
		return;
	if (is_unmap(write) && block->chain.count == 1 &&
	    version_equal(version_of(write), VERSION_NONE)) {
		request_finish(request, STATUS_OK);
		return;
	}
	struct route_set members = group_members(request->page->group);
	if (!route_set_is_healthy(&members))
		request_wait_on_copy(request);
	else if ((request->page->locked >> request->slot & 1) != 0)
		wait_on(&request->page->waiters, task, write_step);
	else
		send_if_it_fits(write, &members, just_measured);
}

void write_start(struct family *family, struct block_request *block, block_done_fn done)
{
	struct write *write = request_new(family, block, done, sizeof(*write), write_step);
	write_step(&write->request.task);
}
