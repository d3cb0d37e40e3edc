#include "tests/unit/meeting.h"

#include <check.h>
#include <stdio.h>

struct pause {
	struct io_timer timer;
	struct io *io;
};

void meeting_open(struct meeting *meeting)
{
	struct error error;
	scratch_create(meeting->folder);
	snprintf(meeting->path, sizeof(meeting->path), "%s/socket", meeting->folder);
	ck_assert_int_eq(io_create("test", &meeting->io, &error), STATUS_OK);
	ck_assert_int_eq(io_socket_listen(meeting->io, meeting->path, &meeting->listener, &error),
			 STATUS_OK);
}

void meeting_close(struct meeting *meeting)
{
	io_socket_close(meeting->listener);
	meeting_turn(meeting);
	ck_assert(heap_is_empty(io_heap(meeting->io)));
	io_destroy(meeting->io);
	scratch_remove(meeting->folder);
}

static void end_pause(struct io_timer *timer)
{
	io_stop(CONTAINER_OF(timer, struct pause, timer)->io);
}

void meeting_turn(struct meeting *meeting)
{
	struct pause pause = {.io = meeting->io};
	io_timer_start(meeting->io, &pause.timer, 1, end_pause);
	io_run(meeting->io);
}

struct io_socket *meeting_accept(struct meeting *meeting)
{
	struct io_socket *socket = NULL;
	MEETING_UNTIL(meeting, (socket = io_socket_accept(meeting->listener)) != NULL);
	return socket;
}
