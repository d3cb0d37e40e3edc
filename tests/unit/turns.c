#include "tests/unit/turns.h"

#include <check.h>

#define LAST_TURNS_MAX 1000

struct alarm {
	struct io *io;
	struct io_timer timer;
};

static void ring(struct io_timer *timer)
{
	io_stop(CONTAINER_OF(timer, struct alarm, timer)->io);
}

void turns_run_for(struct io *io, uint64_t wait_ms)
{
	struct alarm alarm = {.io = io};
	io_timer_start(io, &alarm.timer, wait_ms, ring);
	io_run(io);
	io_timer_stop(&alarm.timer);
}

void turns_end_clean(struct io *io)
{
	for (int i = 0; i < LAST_TURNS_MAX && !heap_is_empty(io_heap(io)); i++)
		turns_run_for(io, 1);
	ck_assert(heap_is_empty(io_heap(io)));
	io_destroy(io);
}
