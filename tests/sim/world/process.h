/* A simulated process: the `struct io` that the real code runs on.
 *
 * It runs in turns, as an event loop does: completions, due timers, then deferred tasks. A killed
 * process loses its heap, but its `struct io` stays valid until the world ends.
 */
#pragma once

#include "io/agenda.h"
#include "tests/sim/world/sim.h"

#include <setjmp.h>

/* Something that the system holds for a process, and takes back when that ends. */
struct resource {
	struct list link;
	void (*reclaim)(struct resource *resource);
};

/* Something that has happened, and that the process will hear of in its next turn. */
struct notice {
	struct list link;
	void (*deliver)(struct notice *notice);
};

struct io {
	struct list link;
	struct sim *sim;
	struct machine *machine;
	char name[24];
	struct heap heap;
	struct list resources;
	struct list notices;
	struct agenda agenda;
	struct sim_event turn;
	bool alive;
	bool frozen;
	uint32_t freeze_countdown; /* if not 0: it freezes after this many more callbacks */
	struct list batch;         /* the notices or tasks that this turn is going through */
	jmp_buf *escape;           /* NULL unless it is running */

	/* Optional, for the test. */
	void (*ended)(void *context);
	void (*logged)(void *context, const char *line);
	void *context;
};

typedef void (*process_fn)(struct io *io, void *context);

struct io *process_start(struct machine *machine, const char *name);
/* Runs `call` inside the process, where it may block. False if the process died in it. */
bool process_call(struct io *io, process_fn call, void *context);
/* Not from inside the process. Accepts NULL and the dead. */
void process_kill(struct io *io);
/* As process_kill(), but fails the run if the process still holds anything. */
void process_exit(struct io *io);
void process_freeze(struct io *io);
void process_thaw(struct io *io);

static inline bool process_is_alive(const struct io *io)
{
	return io != NULL && io->alive;
}

/* For the fakes. */
void process_notify(struct io *io, struct notice *notice, void (*deliver)(struct notice *notice));
void process_hold(struct io *io, struct resource *resource,
		  void (*reclaim)(struct resource *resource));
/* Leaves the blocking call that the process is in, never to return to it. */
_Noreturn void process_escape(struct io *io);
