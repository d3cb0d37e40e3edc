/* The make targets that serve until Ctrl-C, in the same build as this program. */
#pragma once

#include "tests/system/process.h"

/* With its data in `folder`, on any free port. It is told to stop if the test is killed. */
const char *const *make_command(const char *target, const char *folder);
/* Returns what it has printed, once it is serving. */
const char *make_start(const char *target, const char *folder, pid_t *pid);
void make_stop(pid_t pid);
