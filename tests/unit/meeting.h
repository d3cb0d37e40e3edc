/* A real io with a listening unix socket, for tests that play both ends of a connection. */
#pragma once

#include "io/system.h"
#include "tests/unit/scratch.h"

struct meeting {
	struct io *io;
	char folder[SCRATCH_PATH_BYTES];
	char path[IO_ADDRESS_BYTES];
	struct io_socket *listener;
};

void meeting_open(struct meeting *meeting);
/* Fails the test if anything is left on the heap. */
void meeting_close(struct meeting *meeting);
/* Runs the loop for about a millisecond. */
void meeting_turn(struct meeting *meeting);
/* Runs the loop until somebody has connected. */
struct io_socket *meeting_accept(struct meeting *meeting);

/* Check's timeout ends a wait that is in vain. */
#define MEETING_UNTIL(meeting, condition)                                                          \
	while (!(condition))                                                                       \
	meeting_turn(meeting)
