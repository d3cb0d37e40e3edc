/* Lists of tasks that wait for something. A woken task checks for itself whether it can go on. */
#pragma once

#include "io/io.h"

static inline void wait_on(struct list *waiters, struct io_task *task, io_task_fn run)
{
	task->run = run;
	list_append(waiters, &task->link);
}

static inline void wake_first(struct io *io, struct list *waiters)
{
	struct io_task *task = LIST_POP(waiters, struct io_task, link);
	if (task != NULL)
		io_defer(io, task, task->run);
}

static inline void wake_all(struct io *io, struct list *waiters)
{
	while (!list_is_empty(waiters))
		wake_first(io, waiters);
}
