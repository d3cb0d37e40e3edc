#include "tests/unit/engine_fixture.h"

#include "tests/unit/scratch.h"

#include <check.h>
#include <stdio.h>

struct waiting {
	struct io *io;
	union {
		struct engine_change change;
		struct engine_read read;
		struct engine_list list;
		struct io_timer timer;
	};
};

void fixture_create(struct engine_fixture *fixture)
{
	*fixture = (struct engine_fixture){0};
	ck_assert_int_eq(io_create("test", &fixture->io, &fixture->error), STATUS_OK);
	scratch_create(fixture->folder);
	snprintf(fixture->path, sizeof(fixture->path), "%s/disk", fixture->folder);
	fixture->options = (struct engine_options){.path = fixture->path,
						   .size_bytes = 32 * MIB,
						   .journal_bytes = 1 * MIB,
						   .memory_bytes = 8 * MIB};
}

void fixture_destroy(struct engine_fixture *fixture)
{
	if (fixture->engine != NULL)
		fixture_stop(fixture);
	io_destroy(fixture->io);
	scratch_remove(fixture->folder);
}

enum status fixture_format(struct engine_fixture *fixture)
{
	return engine_format(fixture->io, &fixture->options, (struct uuid){{1}}, (struct uuid){{2}},
			     &fixture->error);
}

enum status fixture_open(struct engine_fixture *fixture)
{
	return engine_open(fixture->io, &fixture->options, &fixture->engine, &fixture->error);
}

static void stopped(void *context)
{
	io_stop(context);
}

void fixture_stop(struct engine_fixture *fixture)
{
	engine_stop(fixture->engine, stopped, fixture->io);
	io_run(fixture->io);
	fixture->engine = NULL;
}

void fixture_abandon(struct engine_fixture *fixture)
{
	engine_close(fixture->engine);
	fixture->engine = NULL;
}

static void fired(struct io_timer *timer)
{
	io_stop(CONTAINER_OF(timer, struct waiting, timer)->io);
}

void fixture_idle(struct engine_fixture *fixture, uint64_t wait_ms)
{
	struct waiting waiting = {.io = fixture->io, .timer = {.due_ns = 0}};
	io_timer_start(fixture->io, &waiting.timer, wait_ms, fired);
	io_run(fixture->io);
}

static void changed(struct engine_change *request)
{
	io_stop(CONTAINER_OF(request, struct waiting, change)->io);
}

enum status fixture_change(struct engine_fixture *fixture, const struct change *change,
			   uint8_t fill)
{
	struct slice data = slice_new(io_heap(fixture->io),
				      (size_t)block_set_count(&change->written) * BLOCK_BYTES);
	struct waiting waiting = {.io = fixture->io,
				  .change = {.change = change, .data = data.bytes}};

	memset(data.bytes, fill, data.size_bytes);
	engine_change(fixture->engine, &waiting.change, changed);
	io_run(fixture->io);
	slice_release(&data);
	return waiting.change.status;
}

enum status fixture_write(struct engine_fixture *fixture, uint32_t index, uint32_t first_block,
			  uint32_t block_count, uint8_t fill)
{
	struct version follows = fixture_summary(fixture, index).version;
	struct change change = {.kind = CHANGE_ERASE,
				.object = {FIXTURE_LAYER, index},
				.follows = follows,
				.version = {1, follows.sequence + 1}};

	*(fill != 0 ? &change.written : &change.zeroed) = block_set_range(first_block, block_count);
	return fixture_change(fixture, &change, fill);
}

static void was_read(struct engine_read *request)
{
	io_stop(CONTAINER_OF(request, struct waiting, read)->io);
}

int fixture_read(struct engine_fixture *fixture, uint32_t index, uint32_t first_block,
		 uint32_t block_count)
{
	struct slice data = slice_new(io_heap(fixture->io), (size_t)block_count * BLOCK_BYTES);
	struct waiting waiting = {.io = fixture->io,
				  .read = {.object = {FIXTURE_LAYER, index},
					   .blocks = block_set_range(first_block, block_count),
					   .data = data.bytes}};

	engine_read(fixture->engine, &waiting.read, was_read);
	io_run(fixture->io);
	int fill =
		memcmp(data.bytes, data.bytes + 1, data.size_bytes - 1) == 0 ? data.bytes[0] : -1;
	slice_release(&data);
	if (waiting.read.status == STATUS_CORRUPT)
		return -2;
	ck_assert_int_eq(waiting.read.status, STATUS_OK);
	return fill;
}

struct object_summary fixture_summary(struct engine_fixture *fixture, uint32_t index)
{
	struct object_summary summary;
	struct waiting waiting = {.io = fixture->io,
				  .read = {.object = {FIXTURE_LAYER, index}, .summary = &summary}};

	engine_read(fixture->engine, &waiting.read, was_read);
	io_run(fixture->io);
	return summary;
}

static void listed(struct engine_list *request)
{
	io_stop(CONTAINER_OF(request, struct waiting, list)->io);
}

struct engine_list fixture_list(struct engine_fixture *fixture, uint32_t group, uint32_t page)
{
	struct waiting waiting = {.io = fixture->io,
				  .list = {.layer = FIXTURE_LAYER, .group = group, .page = page}};

	engine_list(fixture->engine, &waiting.list, listed);
	io_run(fixture->io);
	ck_assert_int_eq(waiting.list.status, STATUS_OK);
	return waiting.list;
}

const char *fixture_file(struct engine_fixture *fixture, const char *name)
{
	static char path[2 * PATH_BYTES];
	snprintf(path, sizeof(path), "%s/%s", fixture->path, name);
	return path;
}
