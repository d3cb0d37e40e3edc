#include "base/core.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void assert_failed(const char *condition, const char *file, int line)
{
	fprintf(stderr, "sdstore: bug at %s:%d: %s. Please report it.\n", file, line, condition);
	abort();
}

bool bytes_are_zero(const void *bytes, size_t size_bytes)
{
	const uint8_t *first = bytes;
	return size_bytes == 0 || (*first == 0 && memcmp(first, first + 1, size_bytes - 1) == 0);
}
