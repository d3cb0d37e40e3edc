/* Turning a real event loop from a test. */
#pragma once

#include "io/system.h"

/* Less, if a callback stops the loop. */
void turns_run_for(struct io *io, uint64_t wait_ms);
/* Destroys the io. The test fails if anything is left in its heap once the kernel has let go of the
 * sockets that were closed. */
void turns_end_clean(struct io *io);
