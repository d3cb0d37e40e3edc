/* The insides of an io, for the files of this folder. */
#pragma once

#include "io/agenda.h"
#include "io/errors.h"
#include "io/poller.h"

struct io {
	struct heap heap;
	struct agenda agenda;
	struct io_poller *poller;
	bool is_running_due;

	const char *program;
	enum io_log_level log_level;
	io_log_fn log_sink;
	void *log_context;
};

void log_init(struct io *io, const char *program);

/* A killed daemon's locks and sockets outlive it while the kernel ends its I/O. Starts out zeroed.
 */
struct lock_wait {
	uint64_t waited_ms;
};

/* Sleeps a little, for the caller to try again; false once DISK_LOCK_WAIT_MS have been spent. */
bool lock_wait_again(struct lock_wait *wait);
