/* Survives code that faults on a damaged or unreadable mapped file, as LMDB does.
 *
 * Context: any thread. Faults outside guard_run() go to whoever handled them before.
 * Failure: the code is cut off where it was, so what it was changing is good only for closing.
 */
#pragma once

#include "base/core.h"

typedef int (*guarded_fn)(void *context);

/* Returns what `run` does; or EIO if it causes SIGBUS, SIGSEGV or SIGFPE, or calls guard_escape().
 */
int guard_run(guarded_fn run, void *context);
/* Returns only outside guard_run(). */
void guard_escape(void);
