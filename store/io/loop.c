/* The part of an io that does not care which poller it stands on. */
#include "io/loop.h"

#include "base/timeouts.h"

#include <stdlib.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#define LOCK_PAUSE_MS_MAX 100

struct io *io_attach(struct io_poller *poller, const char *program)
{
	struct io *io = calloc(1, sizeof(*io));
	ASSERT(io != NULL);
	heap_init(&io->heap);
	agenda_init(&io->agenda);
	io->poller = poller;
	log_init(io, program);
	return io;
}

void io_detach(struct io *io)
{
	heap_destroy(&io->heap);
	free(io);
}

struct heap *io_heap(struct io *io)
{
	return &io->heap;
}

uint64_t io_now_ns(struct io *io)
{
	(void)io;
	struct timespec now;
	clock_gettime(CLOCK_BOOTTIME, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void io_random(struct io *io, void *bytes, size_t size_bytes)
{
	(void)io;
	for (size_t done_bytes = 0; done_bytes < size_bytes;) {
		ssize_t result =
			getrandom((uint8_t *)bytes + done_bytes, size_bytes - done_bytes, 0);
		ASSERT(result > 0 || errno == EINTR);
		done_bytes += result > 0 ? (size_t)result : 0;
	}
}

uint64_t io_next_due_ns(struct io *io)
{
	return agenda_next_due_ns(&io->agenda);
}

static void wake_if_earlier(struct io *io, uint64_t old_due_ns)
{
	if (io->poller->wake != NULL && !io->is_running_due && io_next_due_ns(io) < old_due_ns)
		io->poller->wake(io->poller);
}

void io_defer(struct io *io, struct io_task *task, io_task_fn run)
{
	uint64_t old_due_ns = io_next_due_ns(io);
	agenda_defer(&io->agenda, task, run);
	wake_if_earlier(io, old_due_ns);
}

void io_timer_start(struct io *io, struct io_timer *timer, uint64_t delay_ms, io_timer_fn fire)
{
	uint64_t old_due_ns = io_next_due_ns(io);
	agenda_start_timer(&io->agenda, timer, io_now_ns(io), delay_ms, fire);
	wake_if_earlier(io, old_due_ns);
}

void io_run_due(struct io *io)
{
	io->is_running_due = true;
	agenda_fire_timers(&io->agenda, io_now_ns(io));
	agenda_run_tasks(&io->agenda);
	io->is_running_due = false;
}

void io_watch(struct io *io, struct io_watch *watch, unsigned events, io_watch_fn ready)
{
	unsigned old_events = watch->events;
	watch->ready = ready;
	watch->events = events;
	if (events != old_events)
		io->poller->changed(io->poller, watch, old_events);
}

void io_mark(struct io *io, const struct io_site *site)
{
	(void)io;
	(void)site;
}

bool io_safeguard(struct io *io, const struct io_site *site)
{
	(void)io;
	(void)site;
	return true;
}

bool lock_wait_again(struct lock_wait *wait)
{
	if (wait->waited_ms >= DISK_LOCK_WAIT_MS)
		return false;
	uint64_t pause_ms = min_u64(wait->waited_ms / 2 + 1, LOCK_PAUSE_MS_MAX);
	usleep((useconds_t)pause_ms * 1000);
	wait->waited_ms += pause_ms;
	return true;
}
