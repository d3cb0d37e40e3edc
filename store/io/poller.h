/* What the clock, log, tasks, timers and sockets stand on: something that waits for descriptors.
 * The programs' poller is io_uring (system.h); the plugin brings tgtd's loop. With a poller of its
 * own a program has io.h and socket.h, links neither liburing nor LMDB, and starts no thread.
 *
 * A turn of any loop is: call `ready` of each watch that is ready; call io_run_due(); sleep until a
 * watch is ready or io_next_due_ns() has come.
 */
#pragma once

#include "io/socket.h"

#define IO_NEVER_NS UINT64_MAX

struct io_watch;
typedef void (*io_watch_fn)(struct io_watch *watch, unsigned events);

/* A descriptor that the loop watches. Starts out zeroed, apart from `fd`. */
struct io_watch {
	int fd;
	unsigned events; /* what it wants now: a mask of io_socket_event */
	io_watch_fn ready;
	void *poller_data; /* the poller's own */
};

/* Calls `ready`, again and again, while any of `events` is possible on the descriptor. Asking for
 * 0 ends that at once, also from inside `ready`, and comes before the descriptor is closed. */
void io_watch(struct io *io, struct io_watch *watch, unsigned events, io_watch_fn ready);

struct io_poller {
	/* watch->events has changed from `old_events`. While it is not 0, the poller calls
	 * watch->ready() with those of them that are possible (all of them on an error or hang-up).
	 * Once it is 0 the watch may be freed, even if an event for it was fetched already. */
	void (*changed)(struct io_poller *poller, struct io_watch *watch, unsigned old_events);
	/* Optional: outside io_run_due(), a task or timer has made io_next_due_ns() earlier. */
	void (*wake)(struct io_poller *poller);
};

/* `poller` and `program`, which starts each line of the log, outlive the io. */
struct io *io_attach(struct io_poller *poller, const char *program);
/* With every socket closed. Frees the heap and whatever is left in it. */
void io_detach(struct io *io);

/* Fires the timers that are due and runs the tasks. Tasks that keep deferring are left for later.
 */
void io_run_due(struct io *io);
/* On io_now_ns()'s clock: 0 if a task waits, IO_NEVER_NS if no timer runs. */
uint64_t io_next_due_ns(struct io *io);

/* The line is escaped, and has no program name and no newline. */
typedef void (*io_log_fn)(void *context, enum io_log_level level, const char *line);

/* At first IO_LOG_INFO. */
void io_set_log_level(struct io *io, enum io_log_level level);
/* "error", "warning", "info" or "debug". */
bool io_log_level_parse(const char *text, enum io_log_level *level);
/* In place of stderr. */
void io_set_log_sink(struct io *io, io_log_fn sink, void *context);
