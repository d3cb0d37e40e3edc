#include "tests/unit/meeting.h"

#include "tests/unit/turns.h"

#include <check.h>
#include <stdio.h>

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
	turns_end_clean(meeting->io);
	scratch_remove(meeting->folder);
}

void meeting_turn(struct meeting *meeting)
{
	turns_run_for(meeting->io, 1);
}

struct io_socket *meeting_accept(struct meeting *meeting)
{
	struct io_socket *socket = NULL;
	MEETING_UNTIL(meeting, (socket = io_socket_accept(meeting->listener)) != NULL);
	return socket;
}
