/* A folder for one test, on a filesystem that takes direct I/O. */
#pragma once

#define SCRATCH_PATH_BYTES 64

void scratch_create(char folder[static SCRATCH_PATH_BYTES]);
/* With all that is in it. */
void scratch_remove(const char *folder);
